// This file drives rocketmq-client-go's push consumer, of any v2 release. See docs/drivers.md.

package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

type listener = func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error)

type pushConsumer interface {
	Start() error
	Shutdown() error
	Subscribe(string, consumer.MessageSelector, listener) error
	Unsubscribe(string) error
}

type stopper interface {
	Shutdown() error
}

type suspender interface {
	Suspend()
	Resume()
}

// member is one named consumer. Its commands run in order, beside the reading of outcomes.
type member struct {
	name     string
	client   pushConsumer
	listener listener
	producer stopper
}

func (m *member) obey(c command) error {
	if m.client == nil && c.Type != "start" {
		return fmt.Errorf("the consumer was never made")
	}
	switch c.Type {
	case "start":
		return m.start(c)
	case "subscribe":
		return m.subscribe(c.Topic, c.Tags)
	case "unsubscribe":
		return m.client.Unsubscribe(c.Topic)
	case "suspend":
		m.client.(suspender).Suspend()
	case "resume":
		m.client.(suspender).Resume()
	case "stop":
		return m.client.Shutdown()
	default:
		broken(fmt.Errorf("unknown command %q", c.Type))
	}
	return nil
}

func (m *member) start(c command) (err error) {
	producing := c.Settings["producer"]
	if m.producer == nil && (producing == "stays" || producing == "leaves") {
		if m.producer, err = startProducer(c); err != nil {
			return err
		}
	}
	if err = m.startConsumer(c); err == nil && producing == "leaves" {
		err, m.producer = m.producer.Shutdown(), nil
	}
	return err
}

func (m *member) startConsumer(c command) error {
	client, err := consumer.NewPushConsumer(optionsOf(c)...)
	if err != nil {
		return err
	}
	m.client = client
	m.listener = func(ctx context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		return finish(ctx, deliverBatch(c, batch), c.Settings["orderly"] == true), nil
	}
	for topic, tags := range c.Subscriptions {
		if err := m.subscribe(topic, tags); err != nil {
			return err
		}
	}
	return client.Start()
}

func (m *member) subscribe(topic, tags string) error {
	selector := consumer.MessageSelector{Type: consumer.TAG, Expression: tags}
	return m.client.Subscribe(topic, selector, m.listener)
}

func deliverBatch(start command, batch []*primitive.MessageExt) command {
	messages := make([]object, len(batch))
	for i, message := range batch {
		messages[i] = describe(message, start.ReportProperties)
	}
	outcome := deliver(start.Consumer, messages...)
	for _, message := range batch {
		mutate(message, outcome.Mutate, start.ReportProperties)
	}
	return outcome
}

func describe(message *primitive.MessageExt, wanted []string) object {
	properties, all := object{}, message.GetProperties()
	for _, name := range wanted {
		if value, present := all[name]; present {
			properties[name] = value
		}
	}
	described := object{
		"topic":             message.Topic,
		"queue_id":          message.Queue.QueueId,
		"queue_offset":      message.QueueOffset,
		"commit_log_offset": message.CommitLogOffset,
		"reconsume_times":   message.ReconsumeTimes,
		"keys":              strings.Fields(message.GetKeys()),
		"properties":        properties,
		"body_length":       len(message.Body),
		"body_crc32":        crc32.ChecksumIEEE(message.Body),
	}
	if tag := message.GetTags(); tag != "" {
		described["tag"] = tag
	}
	return described
}

func mutate(message *primitive.MessageExt, part string, properties []string) {
	switch part {
	case "body":
		message.Body = []byte("mutated")
	case "topic":
		message.Topic = "mutated"
	case "properties":
		for _, name := range properties[1:] {
			if message.GetProperty(name) != "" {
				message.WithProperty(name, "mutated")
			}
		}
	}
}

func finish(ctx context.Context, outcome command, orderly bool) consumer.ConsumeResult {
	if own, ok := primitive.GetConcurrentlyCtx(ctx); ok && outcome.DelayLevel != nil {
		own.DelayLevelWhenNextConsume = *outcome.DelayLevel
	}
	if own, ok := primitive.GetOrderlyCtx(ctx); ok && outcome.SuspendMs != nil {
		own.SuspendCurrentQueueTimeMillis = *outcome.SuspendMs
	}
	switch {
	case outcome.Result == "success":
		return consumer.ConsumeSuccess
	case outcome.Result == "throw":
		panic("the scenario makes this listener panic")
	case outcome.Result == "fail" && orderly:
		return consumer.SuspendCurrentQueueAMoment
	default:
		return consumer.ConsumeRetryLater
	}
}
