import pLimit from 'p-limit';
import { claim, startClaimsWorld, storageClass } from '../support/claims.ts';
import { namespace, resource } from '../support/manifests.ts';
import { eventually } from '../support/processes.ts';
import { startMinio } from '../support/programs/servers.ts';
import { median, range, timed, within } from './measure.ts';

const COUNT = 200;

export async function* claims() {
  const world = await startClaimsWorld();
  const { kube } = world;
  const done = new Map();
  const note = ({ kind, metadata, status }) => {
    if (['Ready', 'Bound'].includes(status?.phase)) done.get(`${kind} ${metadata.namespace}`)?.add(metadata.name);
  };
  for (const kind of ['Bucket', 'ObjectBucketClaim']) await kube.watch(kind, note);

  /** Each run has a new server, since MinIO slows down as it gets more users. */
  async function timeAll(make) {
    const minio = await startMinio();
    const { name: store, tenant } = await world.space(minio);
    const team = `${store}-team`;
    await kube.ready(
      await kube.apply(namespace(team), storageClass(store, store), tenant({ sharing: { namespaces: [team] } })),
    );
    const [objects, finished] = [range(COUNT).map((index) => make(team, `data-${index}`, store)), new Set()];
    done.set(`${objects[0].kind} ${team}`, finished);
    return timed(async () => {
      await pLimit(8).map(objects, (object) => kube.apply(object));
      await eventually(() => finished.size === COUNT, 600_000);
    }).finally(() => minio.stop());
  }

  const asBucket = (team, name, store) =>
    resource('Bucket', team, name, { name, storeRef: { name: 'prod', namespace: store }, connectionSecret: { name } });
  const asClaim = (team, name, store) => claim(team, name, { storageClassName: store, generateBucketName: name });
  const [ofBuckets, ofClaims] = [[], []];
  for (let round = 0; round < 3; round++) {
    ofBuckets.push(await timeAll(asBucket));
    ofClaims.push(await timeAll(asClaim));
  }
  yield within(
    1.3,
    `${COUNT} ObjectBucketClaims, to Bound`,
    median(ofClaims),
    'as many Buckets with Secrets',
    median(ofBuckets),
  );
}
