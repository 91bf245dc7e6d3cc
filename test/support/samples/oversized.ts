// Inputs that are within the limits on bytes, and far larger once they are parsed.
import { connect } from 'node:http2';
import { once } from 'node:events';
import protobuf from 'protobufjs';

const list = (entry, count) => `[${`${entry},`.repeat(count)}${entry}]`;
const map = (count, value) => `{${Array.from({ length: count }, (_, index) => `k${index}: ${value}`).join(',')}}`;
const aliased = (anchor, times) => `a: &a ${anchor}\nb: ${list('*a', times)}\n`;
const bucket = (more) =>
  `apiVersion: tenantry.dev/v1alpha1\nkind: Bucket\nmetadata: { name: b }\nspec:\n  name: data\n  storeRef: { name: s }\n  ${more}\n`;

export const FILES = {
  'a long key, aliased': () => aliased(`\n  ? ${'k'.repeat(2 ** 20)}\n  : 1`, 2400),
  'null fields, aliased': () => aliased(map(100_000, 'null'), 100_000),
  'empty maps': () => list('{}', 2_700_000),
  'empty documents': () => '---\n'.repeat(2_000_000),
  'open brackets': () => '['.repeat(8_000_000),
  'a spec of many mistakes': () => bucket(`cors: ${list('{}', 250_000)}`),
  'a spec of many unknown fields': () => bucket(`quota: ${map(60_000, 1)}`),
  'a file over the limit': () => '# '.repeat(15_000_000),
};

export const HOOK_BODIES = {
  'empty objects': () => list('{}', 10_000_000),
  'nested brackets': () => '['.repeat(15 * 2 ** 20) + ']'.repeat(15 * 2 ** 20),
  'small numbers': () => list('1', 15_000_000),
  'just fewer objects than the limit': () => list('{}', 990_000),
  'nested lists, just fewer than the limit': () => list('[[[[[[[[[]]]]]]]]]', 190_000),
};

const field = (number, bytes) =>
  Buffer.from(
    protobuf.Writer.create()
      .uint32((number << 3) | 2)
      .bytes(bytes)
      .finish(),
  );
const repeated = (bytes, count) => Buffer.alloc(bytes.length * count, bytes);
const NOTHING = Buffer.alloc(0);
const inContext = (value) => field(5, field(1, field(2, value)));

function nestedLists(levels) {
  const writer = protobuf.Writer.create();
  for (let level = 0; level < levels; level++)
    writer
      .uint32((6 << 3) | 2)
      .fork()
      .uint32((1 << 3) | 2)
      .fork();
  for (let level = 0; level < 2 * levels; level++) writer.ldelim();
  return writer.finish();
}

export const GRPC_MESSAGES = {
  'empty objects': () => inContext(field(6, repeated(field(1, field(5, NOTHING)), 7_500_000))),
  'empty resources': () => field(8, field(2, repeated(field(1, NOTHING), 15_000_000))),
  'packed numbers': () => field(1, field(2, Buffer.alloc(30_000_000, 1))),
  'nested lists': () => inContext(nestedLists(200_000)),
  'a message over the limit': () => field(1, field(1, Buffer.alloc(40_000_000, 'x'))),
};

export async function postHook(url, body) {
  const reply = await fetch(`${url}/metacontroller/sync`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body,
  });
  return `${reply.status} ${await reply.text()}`;
}

/** Sends bytes that no client library would, and resolves to the status and its message. */
export async function callFunction(url, message) {
  const session = connect(url, { maxSessionMemory: 200 });
  const path = '/apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction';
  const stream = session.request({
    ':method': 'POST',
    ':path': path,
    'content-type': 'application/grpc',
    te: 'trailers',
  });
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(message.length, 1);
  stream.end(Buffer.concat([prefix, message])).resume();
  let [headers] = await once(stream, 'response');
  if (!headers['grpc-status']) [headers] = await once(stream, 'trailers');
  stream.on('error', () => undefined);
  session.destroy();
  return `${headers['grpc-status']} ${decodeURIComponent(headers['grpc-message'] ?? '')}`;
}
