import assert from 'node:assert/strict';
import { on, EventEmitter } from 'node:events';
import { test } from 'node:test';
import { kubernetesFailure } from '../../../failures/classify.ts';
import { CORE } from '../../../kube/api.ts';
import { KubeClient } from '../../../kube/client.ts';
import { Informer } from '../../../kube/informer.ts';
import { eventually } from '../../support/processes.ts';

const object = (name, version, more) => ({
  metadata: { namespace: 'ns', name, uid: name, resourceVersion: `${version}`, ...more },
});
const page = (version, items, next) => ({ metadata: { resourceVersion: `${version}`, continue: next }, items });

/** Each list takes the next of `pages`. */
async function start(t, pages, options) {
  const [stream, stop, paths] = [new EventEmitter(), new AbortController(), []];
  const warnings = [];
  const client = {
    pages: KubeClient.prototype.pages,
    request: async ({ path }) =>
      paths.push(path) && pages[0] instanceof Error ? Promise.reject(pages[0]) : pages.shift(),
    async *lines(_operation, path, _accept, _deadline, signal) {
      paths.push(path);
      for await (const [event] of on(stream, 'event', { signal, close: ['end'] })) yield JSON.stringify(event);
    },
  };
  const informer = new Informer(
    client,
    CORE.Secret,
    { namespaces: [], ...options },
    { warn: (_about, message) => warnings.push(message) },
  );
  t.after(() => stop.abort());
  await informer.start(stop.signal);
  const contents = () =>
    [...informer.cache.all()].map(({ metadata }) => `${metadata.name}@${metadata.resourceVersion}`).sort();
  const holds = (...expected) => eventually(() => assert.deepEqual(contents(), expected), 5000, 5);
  return {
    informer,
    warnings,
    stream,
    paths,
    holds,
    send: (type, sent) => stream.emit('event', { type, object: sent }),
  };
}

test('it lists page by page, follows the watch, and resumes it where it ended', async (t) => {
  const { stream, paths, holds, send } = await start(t, [page(5, [object('a', 1)], 'more'), page(5, [object('b', 2)])]);
  await holds('a@1', 'b@2');
  send('MODIFIED', object('a', 10));
  send('DELETED', object('b', 11));
  await holds('a@10');
  stream.emit('end');
  await eventually(() => paths.length === 4);
  assert.deepEqual(
    paths.map((path) => /(continue|resourceVersion)=\w+/.exec(path)?.[0]),
    [undefined, 'continue=more', 'resourceVersion=5', 'resourceVersion=11'],
  );
});

test('after an expired watch it lists again, and drops what went meanwhile', async (t) => {
  const { holds, send } = await start(t, [page(5, [object('a', 1), object('b', 2)]), page(9, [object('b', 8)])]);
  send('ERROR', { code: 410 });
  await holds('b@8');
});

test('our own write is seen at once, and neither it nor the watch goes back in time', async (t) => {
  const { informer, holds, send } = await start(t, [page(5, [object('a', 1), object('b', 2)])]);
  informer.learn(object('a', 10));
  send('MODIFIED', object('a', 9));
  send('DELETED', object('b', 12));
  await holds('a@10');
  informer.learn(object('b', 11));
  await holds('a@10');
});

test("with metadataOnly it keeps no data, nor kubectl's copy of it", async (t) => {
  const secret = { ...object('a', 1, { annotations: { copy: 'hush' } }), data: { key: 'hush' } };
  const { informer, holds } = await start(t, [page(5, [secret])], { metadataOnly: [] });
  await holds('a@1');
  assert.doesNotMatch(JSON.stringify([...informer.cache.all()]), /hush/);
});

test('an optional kind that is not installed holds up nothing', async (t) => {
  const { informer } = await start(t, [kubernetesFailure('list', { status: 404 })], { optional: true });
  assert.equal(informer.served, false);
});

test('a watch that is told to slow down says so, and goes on from where it was with no new list', async (t) => {
  const { paths, warnings, send } = await start(t, [page(5, [object('a', 1)])]);
  const sentAt = performance.now();
  send('ERROR', { code: 429, message: 'slow down', details: { retryAfterSeconds: 1 } });
  await eventually(() => paths.length === 3);
  assert.deepEqual([/resourceVersion=5/.test(paths[2]), performance.now() - sentAt >= 990], [true, true]);
  assert.match(warnings.join(), /429: slow down/);
});

test('catching up adds what was not kept before, and not what was deleted while it listed', async (t) => {
  let [keepsAll, answer] = [false];
  const all = [object('ours', 1), object('coming', 2), object('going', 3)];
  const pages = [page(5, all), new Promise((resolve) => (answer = resolve))];
  const { informer, holds, send } = await start(t, pages, {
    keeps: ({ metadata }) => keepsAll || metadata.name === 'ours',
  });
  await holds('ours@1');
  keepsAll = true;
  const caughtUp = informer.catchUp();
  await eventually(() => pages.length === 0);
  send('DELETED', object('going', 6));
  send('MODIFIED', object('ours', 7));
  await holds('ours@7');
  answer(page(5, all));
  await caughtUp;
  await holds('coming@2', 'ours@7');
  keepsAll = false;
  informer.evict();
  await holds('ours@7');
});

test('after a broken watch it lists again if the cluster has gone back in time, and only then', async (t) => {
  const tooNew = { then: (_resolve, reject) => reject(kubernetesFailure('list', { status: 504 })) };
  const pages = [page(50, [object('a', 40)]), page(50, []), tooNew, page(9, [object('a', 8)])];
  const { holds, stream, paths } = await start(t, pages);
  const watches = () => paths.filter((path) => path.includes('watch')).length;
  stream.emit('error', new Error('connection reset'));
  await eventually(() => watches() === 2);
  await holds('a@40');
  stream.emit('error', new Error('connection reset'));
  await holds('a@8');
});

test('equal values are held once, and not after the objects that had them have gone', async (t) => {
  const labelled = (name, version) => object(name, version, { labels: { team: 'gone-soon' } });
  const names = Array.from({ length: 1000 }, (_, index) => `old-${index}`);
  const { informer, holds, send } = await start(t, [
    page(
      5,
      names.map((name) => labelled(name, 1)),
    ),
  ]);
  const labelsOf = (name) => informer.cache.get(`ns/${name}`).metadata.labels;
  const held = labelsOf('old-0');
  assert.equal(labelsOf('old-1'), held);
  for (const name of names) send('DELETED', object(name, 6));
  send('ADDED', labelled('new', 7));
  await holds('new@7');
  assert.notEqual(labelsOf('new'), held);
});
