// Our codecs against Go's: grpcurl reads and writes the other end, from what reflection tells it.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { promisify } from 'node:util';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import { describeService } from '../../functions/crossplane/reflection.ts';
import { runFunctionMethod } from '../../functions/crossplane/server.ts';
import { mustRun } from '../support/processes.ts';
import { tool } from '../support/tools.ts';

const server = new Server();
let port, answer;
before(async () => {
  server.addService(
    { runFunction: runFunctionMethod() },
    { runFunction: (call, reply) => reply(null, answer(call.request)) },
  );
  new ReflectionService(describeService()).addToServer(server);
  port = await promisify(server.bindAsync.bind(server))('127.0.0.1:0', ServerCredentials.createInsecure());
});
after(() => server.forceShutdown());

async function call(request, handler) {
  answer = handler;
  const args = [
    '-plaintext',
    '-d',
    '@',
    `127.0.0.1:${port}`,
    'apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction',
  ];
  return JSON.parse(await mustRun(tool('grpcurl'), args, { input: JSON.stringify(request) }));
}

test('any JSON value arrives and returns as it was', async () => {
  const context = JSON.parse(`{
    "": "", "zero": 0, "no": false, "nothing": null, "numbers": [-1.5, 9007199254740991], "text": "é😀\\u0000",
    "empty": [{}, [], [null]], "__proto__": {"constructor": 1}, "deep": ${'{"a":['.repeat(100)}1${']}'.repeat(100)}
  }`);
  let received;
  const reply = await call({ context }, (request) => ({ context: (received = request.context) }));
  assert.deepEqual([received, reply.context], [context, context]);
});

test('what JSON cannot hold is left out or replaced', async () => {
  const reply = await call({}, () => ({ context: { gone: undefined, list: [undefined], cut: '😀'.slice(0, 1) } }));
  assert.deepEqual(reply.context, { list: [null], cut: '\ufffd' });
});

test('resources can be required by name or by labels, in a namespace or in all', async () => {
  const pods = { apiVersion: 'v1', kind: 'Pod' };
  const requirements = {
    resources: {
      named: { ...pods, matchName: 'a', namespace: 'ns' },
      labelled: { ...pods, matchLabels: { labels: { app: 'a', empty: '' } }, namespace: 'ns' },
      everywhere: { ...pods, matchLabels: {} },
    },
    schemas: { pods },
  };
  assert.deepEqual((await call({}, () => ({ requirements }))).requirements, requirements);
});

test('a request keeps its capabilities, its connection details, and the requirements that found nothing', async () => {
  const desired = { resources: { db: { resource: {}, connectionDetails: { key: 'AP8=' }, ready: 'READY_TRUE' } } };
  const meta = { capabilities: ['CAPABILITY_CAPABILITIES', 'CAPABILITY_REQUIRED_SCHEMAS'] };
  const reply = await call({ meta, desired, requiredResources: { missing: {} } }, (request) => ({
    desired: request.desired,
    output: { capabilities: request.meta.capabilities, missing: request.requiredResources.missing.items },
  }));
  assert.deepEqual(reply, { desired, output: { capabilities: [1, 5], missing: [] } });
});
