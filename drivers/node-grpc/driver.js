// Drives the consumers of the npm package rocketmq-client-nodejs. See docs/drivers.md.
'use strict';

const net = require('node:net');
const readline = require('node:readline');
const { setTimeout: sleep } = require('node:timers/promises');
const { crc32 } = require('node:zlib');
const rocketmq = require('rocketmq-client-nodejs');
const { version } = require('rocketmq-client-nodejs/package.json');

/** @typedef {Record<string, any>} Json */

const POLL_MS = 5000;
const PAUSE_AFTER_ERROR_MS = 1000;

const HELLO = {
  type: 'hello',
  format: 1,
  client: `Node gRPC client ${version}`,
  clock: 'preload',
  capabilities: [
    'simple', 'orderly_listener', 'ask_suspend', 'return_null', 'throw', 'subscribe', 'unsubscribe',
    'shared_process', 'restart_in_process', 'acl',
  ],
  settable: ['topic_max_messages', 'topic_max_size', 'pull_batch_size', 'invisible_time'],
  fixed: {
    protocol: 'grpc',
    batch_size: 1,
    heartbeat_interval: 10000,
    style: rocketmq.PushConsumer ? undefined : 'simple',
  },
};

const [host, port] = String(process.env.HOTFIRE_DRIVER_ADDR).split(':');
const harness = net.connect({ host, port: Number(port), noDelay: true });
/** @type {Map<number, (outcome: Json) => void>} */
const calls = new Map();
let lastCall = 0;

/** @param {Json} report */
function send(report) {
  harness.write(`${JSON.stringify(report)}\n`);
}

/** One named consumer. Its commands run in order, beside the reading of outcomes. */
class Member {
  commands = Promise.resolve();
  application = Promise.resolve();
  isStopping = false;
  /** @type {string[]} */
  properties = [];
  /** @type {any} */
  client;

  /** @param {string} name */
  constructor(name) {
    this.name = name;
  }

  /** @param {Json} command */
  submit(command) {
    const consumer = this.name;
    this.commands = this.commands.then(() => this.obey(command)).then(
      () => send({ type: 'done', consumer }),
      (refusal) => send({ type: 'refused', consumer, reason: String(refusal) }),
    );
  }

  /** @param {Json} command */
  async obey(command) {
    switch (command.type) {
      case 'start':
        return this.start(command);
      case 'subscribe':
        return this.client.subscribe(command.topic, new rocketmq.FilterExpression(command.tags));
      case 'unsubscribe':
        return this.client.unsubscribe(command.topic);
      case 'stop':
        this.isStopping = true;
        await this.application;
        return this.client.shutdown();
      default:
        return send({ type: 'broken', reason: `unknown command ${command.type}` });
    }
  }

  /** @param {Json} start */
  async start({ settings, credentials: keys, ...start }) {
    if (Object.keys(start.vendor).length > 0) {
      send({ type: 'broken', reason: 'this driver has no vendor settings' });
    }
    this.properties = start.report_properties;
    this.isStopping = false;
    const options = {
      endpoints: start.name_servers[0],
      namespace: '',
      consumerGroup: start.group,
      subscriptions: new Map(Object.entries(start.subscriptions)),
      sessionCredentials: keys ? { accessKey: keys.access_key, accessSecret: keys.secret_key } : undefined,
    };
    const isSimple = settings.style === 'simple';
    this.client = isSimple
      ? new rocketmq.SimpleConsumer({ ...options, awaitDuration: POLL_MS })
      : new rocketmq.PushConsumer({
        ...options,
        maxCacheMessageCount: settings.topic_max_messages ?? undefined,
        maxCacheMessageSizeInBytes: settings.topic_max_size ?? undefined,
        messageListener: { consume: this.listen.bind(this) },
      });
    await this.client.startup();
    if (isSimple) {
      this.application = this.receiveUntilStopped(settings);
    }
  }

  /**
   * @param {Json} message
   * @returns {Promise<any>} Also null, which the client's types forbid.
   */
  async listen(message) {
    switch ((await this.deliver(message)).result) {
      case 'success':
        return rocketmq.ConsumeResult.SUCCESS;
      case 'null':
        return null;
      case 'throw':
        throw new Error('the scenario makes this listener throw');
      default:
        return rocketmq.ConsumeResult.FAILURE;
    }
  }

  /** @param {Json} settings */
  async receiveUntilStopped(settings) {
    while (!this.isStopping) {
      try {
        for (const message of await this.client.receive(settings.pull_batch_size, settings.invisible_time)) {
          await this.work(message);
        }
      } catch (failure) {
        console.error(failure);
        await sleep(PAUSE_AFTER_ERROR_MS);
      }
    }
  }

  /** @param {Json} message */
  async work(message) {
    if (this.isStopping) {
      return;
    }
    const report = { type: 'settled', consumer: this.name, id: message.properties.get(this.properties[0]) };
    /** @param {Promise<unknown>} call */
    const settle = (call) =>
      call.then(() => send(report), (refusal) => send({ ...report, refused: String(refusal) }));
    const outcome = await this.deliver(message);
    if (typeof outcome.suspend_ms === 'number') {
      await settle(this.client.changeInvisibleDuration(message, outcome.suspend_ms));
    }
    if (outcome.result === 'success') {
      await settle(this.client.ack(message));
    }
  }

  /**
   * Reports a listener call, and waits for its outcome.
   * @param {Json} message
   * @returns {Promise<Json>}
   */
  deliver(message) {
    const all = new Map([...message.properties, ['__SHARDINGKEY', message.messageGroup || undefined]]);
    const described = {
      topic: message.topic,
      queue_id: 0,
      queue_offset: 0,
      reconsume_times: message.deliveryAttempt - 1,
      tag: message.tag || null,
      keys: message.keys,
      properties: Object.fromEntries(this.properties.map((key) => [key, all.get(key)])),
      body_length: message.body.length,
      body_crc32: crc32(message.body),
    };
    const call = ++lastCall;
    send({ type: 'delivery', consumer: this.name, call, messages: [described] });
    return new Promise((resolve) => calls.set(call, resolve));
  }
}

/** @type {Record<string, Member>} */
const members = Object.create(null);
// The client's timers must not outlast the conversation.
harness.on('close', () => process.exit(0)).on('error', () => process.exit(0));
readline.createInterface({ input: harness }).on('line', (line) => {
  const command = JSON.parse(line);
  if (command.type === 'outcome') {
    calls.get(command.call)?.(command);
    calls.delete(command.call);
  } else {
    (members[command.consumer] ??= new Member(command.consumer)).submit(command);
  }
});
send(HELLO);
