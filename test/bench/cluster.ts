import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { behindProxy } from '../support/programs/proxy.ts';
import { startMinio } from '../support/programs/servers.ts';
import { startWorld } from '../support/world.ts';
import { median, range, within } from './measure.ts';

const EDITS = 9;
const LONG = 1_800_000;
/** The server's id is read again when the last reading is a few seconds old. */
const ABOUT_THE_SERVER = /^GET \/minio\/admin\/v3\/info$/;

/** For a Tenant of `size` buckets: the median times of an edit to one, through the Tenant and to a Bucket of its own. */
async function timeEdits(world, minio, size) {
  const { kube } = world;
  const proxy = await behindProxy(minio);
  const space = await world.space(proxy);
  const buckets = range(size - 1).map((index) => ({ name: `${space.name}-${index}`, anonymous: 'Download' }));
  const own = space.item('Bucket', `${space.name}-own`, { naming: 'Exact' });
  await kube.ready(await kube.apply(own, space.tenant({ buckets })), LONG);

  const edit = async (name, send) => {
    await sleep(3000);
    proxy.clear();
    const written = new Promise(
      (resolve) => (proxy.intercept = ({ line }) => void (line.startsWith('PUT') && resolve(performance.now()))),
    );
    const sentAt = performance.now();
    await send();
    const acceptedAt = performance.now();
    const ms = (await written) - sentAt;
    await kube.ready(space.tenant({}));
    assert.deepEqual(
      proxy.lines().filter((line) => !line.includes(name) && !ABOUT_THE_SERVER.test(line)),
      [],
    );
    return { ms, acceptMs: acceptedAt - sentAt };
  };
  const [viaTenant, direct] = [[], []];
  for (const index of range(EDITS)) {
    const quota = { size: `${index + 1}Gi` };
    viaTenant.push(
      await edit(buckets[0].name, () =>
        kube.apply(space.tenant({ buckets: buckets.with(0, { ...buckets[0], quota }) })),
      ),
    );
    direct.push(await edit(own.spec.name, () => kube.apply({ ...own, spec: { ...own.spec, quota } })));
  }
  const of = (edits, field) => median(edits.map((found) => found[field]));
  return { tenant: of(viaTenant, 'ms'), accept: of(viaTenant, 'acceptMs'), bucket: of(direct, 'ms') };
}

export async function* oneChange() {
  const [world, minio] = await Promise.all([startWorld({ host: 'builtin' }), startMinio()]);
  const [few, many] = [await timeEdits(world, minio, 10), await timeEdits(world, minio, 1000)];
  yield within(2, 'one changed Bucket among 1,000', many.bucket, 'among 10', few.bucket);
  yield within(undefined, 'one changed entry in a Tenant of 1,000', many.tenant, 'of 10', few.tenant);
  yield within(undefined, 'of which kube-apiserver storing the Tenant', many.accept, 'of 10', few.accept);
}
