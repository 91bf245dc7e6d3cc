import assert from 'node:assert/strict';
import { readManifests } from '../../offline/manifests/manifests.ts';
import { applyAll } from '../../offline/apply/apply.ts';
import { Keeper } from '../../offline/apply/keeper.ts';
import { StoreRecord } from '../../offline/apply/store-record.ts';
import { Workspace } from '../../offline/workspace.ts';
import { toYaml } from '../../text/yaml.ts';
import { RecordFile } from '../../engine/record/record.ts';
import { resource, secret } from '../support/manifests.ts';
import { tempFile } from '../support/processes.ts';
import { behindProxy } from '../support/programs/proxy.ts';
import { startMinio } from '../support/programs/servers.ts';
import { range, timed } from './measure.ts';

const WORK_ON_THE_RECORD = [
  [Keeper.prototype, ['save', 'finish', 'isSaved']],
  [StoreRecord, ['of']],
  [StoreRecord.prototype, ['note']],
  [RecordFile.prototype, ['read']],
];

/** Resolves to the time in which any of those was under way, whether or not buckets were being made meanwhile. */
async function timeOnTheRecord(work) {
  let [depth, since, total] = [0, 0, 0];
  const leave = () => void (--depth === 0 && (total += performance.now() - since));
  const originals = WORK_ON_THE_RECORD.flatMap(([owner, names]) => names.map((name) => [owner, name, owner[name]]));
  for (const [owner, name, original] of originals)
    owner[name] = function (...args) {
      if (depth++ === 0) since = performance.now();
      const result = original.apply(this, args);
      return result instanceof Promise ? result.finally(leave) : (leave(), result);
    };
  await work();
  for (const [owner, name, original] of originals) owner[name] = original;
  return total;
}

async function apply({ external, keys }) {
  const lifecycle = { rules: [{ id: 'old', expiration: { days: 30 } }] };
  const buckets = range(1000).map((index) => ({ name: `bucket-${index}`, anonymous: 'Download', lifecycle }));
  const tenant = resource('Tenant', 'bench', 'prod', { external, credsSecret: { name: 'root' }, buckets });
  const manifests = await readManifests(
    [tempFile('tenant.yaml', toYaml(secret('bench', 'root', keys), tenant))],
    'bench',
  );
  const { results } = await applyAll(() => Workspace.of(manifests, {}), { parallelism: 16, timeout: 120_000 });
  assert.equal(results.filter(({ changes, error }) => changes.length > 0 && !error).length, 1000);
}

export async function* record() {
  const [minio, proxy] = [await startMinio(), await behindProxy(await startMinio())];
  let wholeMs;
  const recordMs = await timeOnTheRecord(async () => (wholeMs = await timed(() => apply(minio))));
  const share = (100 * recordMs) / (wholeMs - recordMs);
  yield {
    work: 'the record, in `apply` of 1,000 buckets',
    measured: `${Math.round(recordMs)} ms`,
    beside: `the whole: ${(wholeMs / 1000).toFixed(1)} s`,
    result: `adds ${share.toFixed(1)}%`,
    target: '5%',
    met: share <= 5,
  };
  await apply(proxy);
  yield {
    work: 'the same, in calls',
    measured: proxy.lines(/tnt\.(records|seal)/).length,
    beside: proxy.requests.length,
  };
}
