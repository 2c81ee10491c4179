// baseline.js URL QUEUE COUNT SINK INDEX: a batch consumer as one would write it for Node. It sends
// 1,000 messages a request, has two requests in flight, and acks each batch, in order, once stored.
"use strict";

const amqp = require("amqplib");
const { Client } = require("@opensearch-project/opensearch");

const BATCH_SIZE = 1000;
const IN_FLIGHT = 2;

async function main([url, queue, count, sink, index]) {
  const client = new Client({ node: sink });
  const connection = await amqp.connect(url, { noDelay: true });
  const channel = await connection.createChannel();
  await channel.prefetch(BATCH_SIZE * (IN_FLIGHT + 1));

  const lanes = Array.from({ length: IN_FLIGHT }, () => Promise.resolve());
  let acked = Promise.resolve();
  let body = "";
  let seen = 0;

  function flush(lines, last) {
    const stored = lanes.shift().then(async () => {
      const reply = await client.bulk({ index, body: lines, filter_path: "errors,items.*.status" });
      if (reply.body.errors) throw new Error("the engine refused a batch");
    });
    lanes.push(stored);
    acked = Promise.all([acked, stored]).then(() => channel.ack(last, true));
  }

  await new Promise((resolve) => {
    channel.consume(queue, (message) => {
      const text = message.content.toString();
      body += `{"index":{"_id":"${JSON.parse(text).id}"}}\n${text}\n`;
      seen += 1;
      if (seen % BATCH_SIZE === 0 || seen === Number(count)) {
        flush(body, message);
        body = "";
      }
      if (seen === Number(count)) resolve();
    });
  });
  await acked;
  await channel.close();
  await connection.close();
  await client.close();
}

main(process.argv.slice(2));
