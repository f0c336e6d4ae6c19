package main

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

// The build sets these. Options come and go between releases, so it lists those that exist,
// each by what follows "With" in its name.
var (
	options = object{}
	version = "unknown"
	clock   = "wall"
)

const (
	millisecond = float64(time.Millisecond)
	perMiB      = 1.0 / (1 << 20)
)

// settings has each setting's option, the factor from the protocol's unit to the option's, and
// the value that a release without the option is stuck with.
var settings = map[string]struct {
	option string
	factor float64
	stuck  interface{}
}{
	"threads":            {"ConsumeGoroutineNums", 1, nil},
	"batch_size":         {"ConsumeMessageBatchMaxSize", 1, nil},
	"pull_batch_size":    {"PullBatchSize", 1, nil},
	"pull_interval":      {"PullInterval", millisecond, nil},
	"consume_timeout":    {"ConsumeTimeout", millisecond, nil},
	"max_retries":        {"MaxReconsumeTimes", 1, nil},
	"suspend_time":       {"SuspendCurrentQueueTimeMillis", millisecond, nil},
	"lock_interval":      {"RebalanceLockInterval", millisecond, nil},
	"max_span":           {"ConsumeConcurrentlyMaxSpan", 1, 1000},
	"queue_max_messages": {"PullThresholdForQueue", 1, 1024},
	"queue_max_size":     {"PullThresholdSizeForQueue", perMiB, 512 << 20},
	"topic_max_messages": {"PullThresholdForTopic", 1, "unset"},
	"topic_max_size":     {"PullThresholdSizeForTopic", perMiB, "unset"},
}

func hello() object {
	capabilities := strings.Fields(`broadcasting orderly_listener delay_level ask_suspend throw
		retry_later mutate shared_process restart_in_process instance_name acl`)
	settable := []string{"start_from", "producer"}
	fixed := object{
		"heartbeat_interval": 30000, "persist_interval": 5000, "route_interval": 30000,
		"rebalance_interval": 20000, "shutdown_wait": 0, "post_subscription": false,
	}
	for name, setting := range settings {
		if options[setting.option] != nil {
			settable = append(settable, name)
		} else if setting.stuck != nil {
			fixed[name] = setting.stuck
		}
	}
	if options["ConsumeTimestamp"] != nil {
		settable = append(settable, "start_lookback")
	}
	if options["Namespace"] != nil {
		settable = append(settable, "namespace")
	}
	// Each of these features came with the release that brought the option.
	if options["ConsumeTimeout"] != nil {
		capabilities = append(capabilities, "expiry", "fine_timeout")
	}
	if options["NsResolver"] != nil {
		capabilities = append(capabilities, "subscribe", "unsubscribe")
	}
	if reflect.TypeOf(consumer.NewPushConsumer).Out(0).Implements(reflect.TypeOf(new(suspender)).Elem()) {
		capabilities = append(capabilities, "suspend")
	}
	return object{
		"type": "hello", "format": 1, "client": "Go client " + version, "clock": clock,
		"capabilities": capabilities, "settable": settable, "fixed": fixed,
	}
}

func optionsOf(start command) []consumer.Option {
	models := map[interface{}]consumer.MessageModel{
		"clustering": consumer.Clustering, "broadcasting": consumer.BroadCasting,
	}
	positions := map[interface{}]consumer.ConsumeFromWhere{
		"first":     consumer.ConsumeFromFirstOffset,
		"last":      consumer.ConsumeFromLastOffset,
		"timestamp": consumer.ConsumeFromTimestamp,
	}
	all := []consumer.Option{
		// Without this option the client asks a host on the internet for a name server.
		consumer.WithNameServer(start.NameServers),
		consumer.WithGroupName(start.Group),
		consumer.WithVIPChannel(false),
		consumer.WithConsumerModel(models[start.Settings["mode"]]),
		consumer.WithConsumerOrder(start.Settings["orderly"] == true),
		consumer.WithConsumeFromWhere(positions[start.Settings["start_from"]]),
	}
	if start.Instance != "" {
		all = append(all, consumer.WithInstance(start.Instance))
	}
	if start.Credentials != nil {
		all = append(all, consumer.WithCredentials(credentialsOf(start)))
	}
	if lookback, given := start.Settings["start_lookback"].(float64); given {
		since := time.Now().UTC().Add(-time.Duration(lookback * millisecond))
		all = append(all, option("ConsumeTimestamp", since.Format("20060102150405")))
	}
	for name, setting := range settings {
		if value, given := start.Settings[name].(float64); given && options[setting.option] != nil {
			all = append(all, option(setting.option, fmt.Sprint(int64(value*setting.factor))))
		}
	}
	if namespace, given := start.Settings["namespace"].(string); given {
		all = append(all, option("Namespace", namespace))
	}
	for name, text := range start.Vendor {
		all = append(all, option(name, text))
	}
	return all
}

// startProducer starts one in the consumer's client instance, which keeps the keys of its first user.
func startProducer(start command) (stopper, error) {
	all := []producer.Option{
		producer.WithNameServer(start.NameServers),
		producer.WithGroupName(start.Group + "_out"),
		producer.WithVIPChannel(false),
		producer.WithCredentials(credentialsOf(start)),
	}
	if start.Instance != "" {
		all = append(all, producer.WithInstanceName(start.Instance))
	}
	made, err := producer.NewDefaultProducer(all...)
	if err != nil {
		return nil, err
	}
	return made, made.Start()
}

func credentialsOf(start command) primitive.Credentials {
	keys := start.Credentials
	return primitive.Credentials{AccessKey: keys["access_key"], SecretKey: keys["secret_key"]}
}

// option calls the named option with a string as it is, or any other value written as JSON.
func option(name, text string) consumer.Option {
	with := reflect.ValueOf(options[name])
	if !with.IsValid() || with.Type().NumIn() != 1 || with.Type().IsVariadic() {
		broken(fmt.Errorf("this release has no option With%s of one argument", name))
	}
	value := reflect.New(with.Type().In(0))
	if value.Elem().Kind() == reflect.String {
		value.Elem().SetString(text)
	} else if err := json.Unmarshal([]byte(text), value.Interface()); err != nil {
		broken(fmt.Errorf("option With%s cannot take %q: %w", name, text, err))
	}
	return with.Call([]reflect.Value{value.Elem()})[0].Interface().(consumer.Option)
}
