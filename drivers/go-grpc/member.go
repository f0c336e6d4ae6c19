// This file drives the consumers of rocketmq-clients/golang, from v5.1.3 on. See docs/drivers.md.

package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"sync/atomic"
	"time"

	rmq "github.com/apache/rocketmq-clients/golang/v5"
	"github.com/apache/rocketmq-clients/golang/v5/credentials"
)

const (
	poll            = 5 * time.Second
	pauseAfterError = time.Second
)

// The build sets these.
var version, clock string

func hello() object {
	return object{
		"type": "hello", "format": 1, "client": "Go gRPC client " + version, "clock": clock,
		"capabilities": []string{
			"simple", "orderly_listener", "ask_suspend", "throw", "subscribe", "unsubscribe",
			"shared_process", "restart_in_process", "acl",
		},
		"settable": []string{
			"threads", "topic_max_messages", "topic_max_size", "pull_batch_size", "invisible_time",
		},
		"fixed": object{"protocol": "grpc", "batch_size": 1, "heartbeat_interval": 10000},
	}
}

type anyConsumer interface {
	Start() error
	GracefulStop() error
	Subscribe(string, *rmq.FilterExpression) error
	Unsubscribe(string) error
}

// member is one named consumer. Its commands run in order, beside the reading of outcomes.
type member struct {
	name       string
	client     anyConsumer
	properties []string
	stopping   atomic.Bool
	// Closed once a simple consumer's application has ended.
	ended chan struct{}
}

func (m *member) obey(c command) error {
	if m.client == nil && c.Type != "start" {
		return fmt.Errorf("the consumer was never made")
	}
	switch c.Type {
	case "start":
		return m.start(c)
	case "subscribe":
		return m.client.Subscribe(c.Topic, rmq.NewFilterExpression(c.Tags))
	case "unsubscribe":
		return m.client.Unsubscribe(c.Topic)
	case "stop":
		m.stopping.Store(true)
		if m.ended != nil {
			<-m.ended
		}
		return m.client.GracefulStop()
	}
	broken(fmt.Errorf("unknown command %q", c.Type))
	return nil
}

func (m *member) start(c command) error {
	if len(c.Vendor) > 0 {
		broken(fmt.Errorf("this driver has no vendor settings"))
	}
	m.properties, m.ended = c.ReportProperties, nil
	m.stopping.Store(false)
	keys := credentials.SessionCredentials{
		AccessKey: c.Credentials["access_key"], AccessSecret: c.Credentials["secret_key"],
	}
	config := &rmq.Config{Endpoint: c.NameServers[0], ConsumerGroup: c.Group, Credentials: &keys}
	filters := map[string]*rmq.FilterExpression{}
	for topic, tags := range c.Subscriptions {
		filters[topic] = rmq.NewFilterExpression(tags)
	}
	if c.Settings["style"] == "simple" {
		return m.startSimple(config, filters, c.Settings)
	}
	options := []rmq.PushConsumerOption{
		rmq.WithPushSubscriptionExpressions(filters),
		rmq.WithPushMessageListener(&rmq.FuncMessageListener{Consume: m.listen}),
		rmq.WithPushConsumptionThreadCount(int32(c.Settings["threads"].(float64))),
	}
	if count, isSet := c.Settings["topic_max_messages"].(float64); isSet {
		options = append(options, rmq.WithPushMaxCacheMessageCount(int32(count)))
	}
	if bytes, isSet := c.Settings["topic_max_size"].(float64); isSet {
		options = append(options, rmq.WithPushMaxCacheMessageSizeInBytes(int64(bytes)))
	}
	client, err := rmq.NewPushConsumer(config, options...)
	if err != nil {
		return err
	}
	m.client = client
	return client.Start()
}

func (m *member) listen(message *rmq.MessageView) rmq.ConsumerResult {
	switch deliver(m.name, m.describe(message)).Result {
	case "success":
		return rmq.SUCCESS
	case "throw":
		panic("the scenario makes this listener panic")
	}
	return rmq.FAILURE
}

func (m *member) startSimple(config *rmq.Config, filters map[string]*rmq.FilterExpression, settings object) error {
	client, err := rmq.NewSimpleConsumer(
		config, rmq.WithSimpleSubscriptionExpressions(filters), rmq.WithSimpleAwaitDuration(poll))
	if err != nil {
		return err
	}
	m.client = client
	if err := client.Start(); err != nil {
		return err
	}
	most := int32(settings["pull_batch_size"].(float64))
	lease := time.Duration(settings["invisible_time"].(float64)) * time.Millisecond
	m.ended = make(chan struct{})
	go func() {
		defer close(m.ended)
		for !m.stopping.Load() {
			// An empty poll is an error too.
			messages, err := client.Receive(context.Background(), most, lease)
			if err != nil {
				fmt.Fprintln(os.Stderr, err)
				time.Sleep(pauseAfterError)
			}
			for _, message := range messages {
				m.work(client, message)
			}
		}
	}()
	return nil
}

func (m *member) work(client rmq.SimpleConsumer, message *rmq.MessageView) {
	if m.stopping.Load() {
		return
	}
	settled := func(refusal error) {
		report := object{"type": "settled", "consumer": m.name, "id": message.GetProperties()[m.properties[0]]}
		if refusal != nil {
			report["refused"] = refusal.Error()
		}
		send(report)
	}
	outcome := deliver(m.name, m.describe(message))
	if outcome.SuspendMs != nil {
		settled(client.ChangeInvisibleDuration(message, time.Duration(*outcome.SuspendMs)*time.Millisecond))
	}
	if outcome.Result == "success" {
		settled(client.Ack(context.Background(), message))
	}
}

func (m *member) describe(message *rmq.MessageView) object {
	properties := object{}
	for _, key := range m.properties {
		if value, has := message.GetProperties()[key]; has {
			properties[key] = value
		} else if group := message.GetMessageGroup(); key == "__SHARDINGKEY" && group != nil {
			properties[key] = *group
		}
	}
	return object{
		"topic": message.GetTopic(), "queue_id": 0, "queue_offset": 0,
		"reconsume_times": message.GetDeliveryAttempt() - 1,
		"tag":             message.GetTag(),
		"keys":            append([]string{}, message.GetKeys()...),
		"properties":      properties,
		"body_length":     len(message.GetBody()),
		"body_crc32":      crc32.ChecksumIEEE(message.GetBody()),
	}
}
