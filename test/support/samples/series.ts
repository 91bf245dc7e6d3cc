// Series of edits, reverts and kills for `apply`, which runs in this process and knows nothing of its earlier runs.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { readManifests } from '../../../offline/manifests/manifests.ts';
import { applyAll } from '../../../offline/apply/apply.ts';
import { Workspace } from '../../../offline/workspace.ts';
import { RECONCILERS } from '../../../engine/kinds/reconcilers.ts';
import { Survey } from '../../../engine/store/survey.ts';
import { ITEM_KINDS, ITEMS } from '../../../schemas/kinds/items.ts';
import { allow, asStream, MARKER, resource, secret, valuesOf } from '../manifests.ts';
import { tempDir, tempFile } from '../processes.ts';
import { startProxy } from '../programs/proxy.ts';
import { backendFor } from '../programs/servers.ts';

export const REMOTE = 'https://remote.example.com';
const plain = (value) => JSON.parse(JSON.stringify(value));

/** By list and name, how to draw an entry. */
function drawings({ pick, chance }, { external: { backend }, admin }) {
  const maybe = (...choices) => (chance(0.5) ? pick(choices) : undefined);
  const deletionPolicy = () => pick([undefined, undefined, 'Delete']);
  const isGarage = backend === 'garage';
  const bucket = (name) => ({
    deletionPolicy: deletionPolicy(),
    quota: maybe({ size: '1Gi' }, { size: '2Gi' }),
    connectionSecret: maybe({ name: `${name}-key` }),
    ...(isGarage
      ? { website: maybe({}) }
      : { anonymous: maybe('Download'), tags: maybe({ a: '1' }, { b: '2' }), encryption: maybe({ type: 'SSE-S3' }) }),
  });
  const user = (name) => ({
    credsSecret: { name },
    policies: maybe(['readonly'], ['readwrite']),
    disabled: chance(0.2) || undefined,
    deletionPolicy: deletionPolicy(),
  });
  const job = () => ({ grants: [{ allBuckets: true, access: pick(['Read', 'ReadWrite']) }] });
  const common = { buckets: { logs: bucket, site: bucket }, accessKeys: { job } };
  if (isGarage) return common;
  const identities = {
    users: { ann: user, bob: user },
    policies: {
      reader: () => ({
        document: { inline: allow([pick(['s3:GetObject', 's3:PutObject'])], 'logs/*') },
        deletionPolicy: deletionPolicy(),
      }),
    },
    groups: { staff: () => ({ policies: [pick(['readonly', 'readwrite'])], deletionPolicy: deletionPolicy() }) },
  };
  const COLD = () => ({
    type: 's3',
    s3: { endpoint: REMOTE, bucket: 'cold', prefix: 'cold/', region: 'us-east-1' },
    credsSecret: { name: 'remote' },
  });
  // Only the fake has a remote.
  return { ...common, ...identities, ...(admin?.remotes && { tiers: { COLD } }) };
}

/** Yields the revisions of a Tenant's lists, and of its Secrets' values. `more` goes into each entry. */
export function* revisions(random, server, more = {}) {
  const slots = Object.entries(drawings(random, server)).flatMap(([list, named]) =>
    Object.entries(named).map(([name, draw]) => ({ list, name, draw })),
  );
  const history = [{ entries: new Map(), remoteKey: 1 }];
  for (;;) {
    const isRevert = history.length > 1 && random.chance(0.3);
    const next = structuredClone(history.at(isRevert ? -2 : -1));
    for (const { list, name, draw } of isRevert ? [] : slots.filter(() => random.chance(0.4))) {
      if (next.entries.has(name) && random.chance(0.4)) next.entries.delete(name);
      else next.entries.set(name, { list, entry: plain({ name, ...draw(name), ...more }) });
    }
    if (!isRevert && random.chance(0.3)) next.remoteKey = 3 - next.remoteKey;
    history.push(next);
    const lists = {};
    for (const { list, entry } of next.entries.values()) (lists[list] ??= []).push(entry);
    const keysOf = (name) => ({ accesskey: name, secretkey: `${MARKER}-${name}` });
    const remote = { accesskey: 'remote', secretkey: `${MARKER}-remote-${next.remoteKey}` };
    yield { lists, secrets: { ann: keysOf('ann'), bob: keysOf('bob'), remote } };
  }
}

/** All that a server has, as `import` would write it. */
export async function surveyOf(backend) {
  const survey = new Survey(backend, 'prod', 4);
  const lists = {};
  for (const kind of ITEM_KINDS) lists[ITEMS[kind].list] = await RECONCILERS[kind].survey(survey);
  return plain(lists);
}

const withoutKeyIds = (text) => text.replace(/tnt\.[ak]\.[\w.]+|GK\w+|\(new key[^)]*\)/g, 'KEY');
const storyOf = (results) =>
  results
    .filter(({ changes, error }) => changes.length > 0 || error)
    .map(({ kind, name, changes, error }) => withoutKeyIds(JSON.stringify([kind, name, changes, error?.reason])));

/** A server behind proxies that can cut a run off, as if it had been killed. */
export async function applier(server) {
  const fields = ['endpoint', 'adminEndpoint'].filter((field) => server.external[field]);
  const proxies = await Promise.all(fields.map((field) => startProxy(server.external[field])));
  const external = { ...server.external, ...Object.fromEntries(fields.map((field, at) => [field, proxies[at].url])) };
  const [backend, secretsOut] = [backendFor(server), join(tempDir(), 'keys.yaml')];
  const kept = () => (existsSync(secretsOut) ? readFileSync(secretsOut, 'utf8') : '');
  const writes = () => proxies.flatMap((proxy) => proxy.writes());

  async function run({ lists, secrets }, rehearses, timeout = 0) {
    const tenant = resource('Tenant', undefined, 'prod', { external, credsSecret: { name: 'root' }, ...lists });
    const given = Object.entries({ root: server.keys, ...secrets }).map(([name, values]) =>
      secret(undefined, name, values),
    );
    const manifests = await readManifests([tempFile('all.yaml', asStream([...given, tenant]))], 'storage');
    assert.deepEqual(manifests.errors, []);
    for (const proxy of proxies) proxy.clear();
    const workspace = () => Workspace.of(manifests, { secretsOut, namespace: 'storage', rehearses });
    const { results } = await applyAll(workspace, { parallelism: 2, timeout, takeoverAfter: 200 });
    for (const { body } of proxies.flatMap(({ requests }) => requests).filter(({ url }) => url.includes('tnt.records')))
      assert.ok(!body.includes(MARKER), 'a secret is in the record');
    return results;
  }

  return {
    backend,
    accessKeyIn: (name) => valuesOf(loadAll(kept()).find(({ metadata }) => metadata.name === name)).AWS_ACCESS_KEY_ID,

    /** It must do what `plan` foretold, and leave nothing for another run. Resolves to its errors. */
    async finish(revision) {
      const planned = await run(revision, true);
      assert.deepEqual(writes(), []);
      const applied = await run(revision, false, 20_000);
      assert.deepEqual(storyOf(applied), storyOf(planned));
      const again = await run(revision, false, 20_000);
      assert.deepEqual([again.flatMap(({ changes }) => changes), writes()], [[], []]);
      return applied.flatMap(({ error }) => error ?? []);
    },

    /** No call gets through after the write `count`, whose reply is lost. Resolves to whether the run got that far. */
    async kill(revision, count, losesFile) {
      const before = kept();
      let left = count;
      const hangUp = (response) => response.destroy();
      const inFlight = [];
      const last = (response, forward) => void inFlight.push(forward().finally(() => response.destroy()));
      for (const proxy of proxies)
        proxy.intercept = ({ method }) =>
          left === 0 ? hangUp : method !== 'GET' && method !== 'HEAD' && --left === 0 && last;
      await run(revision, false);
      await Promise.allSettled(inFlight);
      for (const proxy of proxies) proxy.heal();
      // The machine is gone with the run. A run that has saved its end has handed its file over.
      const record = await backend.records.read('tnt.records', 'applied/storage/prod');
      if (losesFile && record && JSON.parse(record.text).hold) writeFileSync(secretsOut, before);
      return left === 0;
    },
  };
}

/** What the manual promises of any history, where each entry has `adopt: true`. `everRemoved`: those that may keep old settings. */
export async function assertAsDeclared({ backend, accessKeyIn }, { lists }, everRemoved) {
  const found = await surveyOf(backend);
  const declared = (list, name) => lists[list]?.find((entry) => entry.name === name);
  for (const [list, entries] of Object.entries(lists))
    for (const { name } of list === 'accessKeys' ? [] : entries)
      assert.ok(
        found[list].some((one) => one.name === name),
        `${name} is missing`,
      );
  for (const bucket of found.buckets) {
    const spec = declared('buckets', bucket.name);
    assert.equal(bucket.anonymous ?? 'Private', spec?.anonymous ?? 'Private', bucket.name);
    assert.equal(bucket.website !== undefined, spec?.website !== undefined, bucket.name);
    for (const field of spec && !everRemoved.has(bucket.name) ? ['quota', 'tags', 'encryption'] : [])
      assert.deepEqual(bucket[field], spec[field], `${field} of ${bucket.name}`);
  }
  for (const { name, disabled = false, policies } of found.users) {
    const spec = declared('users', name);
    assert.equal(disabled, !spec || spec.disabled === true, `${name} is disabled`);
    if (spec && (spec.policies || !everRemoved.has(name))) assert.deepEqual(policies, spec.policies ?? [], name);
  }
  for (const { name, policies } of found.groups) assert.deepEqual(policies, declared('groups', name)?.policies ?? []);
  const secrets = [...(lists.accessKeys ?? []), ...(lists.buckets ?? []).flatMap((one) => one.connectionSecret ?? [])];
  const onServer = [...(await backend.generatedKeys([])).values()].flat();
  assert.deepEqual(onServer.sort(), secrets.map(({ name }) => accessKeyIn(name)).sort());
}

/** A killed run is followed by the next revision, which is often a revert. Resolves to how many runs were killed. */
export async function runSeries(server, random, steps) {
  const [apply, everRemoved, ever] = [await applier(server), new Set(), new Set()];
  const series = revisions(random, server, { adopt: true });
  let kills = 0;
  for (let step = 1; step <= steps; step++) {
    const revision = series.next().value;
    const names = Object.values(revision.lists).flatMap((entries) => entries.map(({ name }) => name));
    for (const name of ever) if (!names.includes(name)) everRemoved.add(name);
    for (const name of names) ever.add(name);
    if (step < steps && random.chance(0.5)) {
      kills += await apply.kill(revision, random.pick([1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15]), random.chance(0.5));
      continue;
    }
    assert.deepEqual(await apply.finish(revision), []);
    await assertAsDeclared(apply, revision, everRemoved);
    if (revision.lists.tiers)
      assert.equal(server.admin.tiers.get('COLD').s3.secretKey, revision.secrets.remote.secretkey);
  }
  return kills;
}
