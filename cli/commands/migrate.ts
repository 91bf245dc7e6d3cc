import type { Backend } from '../../backends/backend.ts';
import { digestOf } from '../../engine/digest.ts';
import { asFailure } from '../../failures/failure.ts';
import type { BucketEntry } from '../../schemas/bucket.ts';
import { forTheCopy } from '../migration/buckets.ts';
import { carryBuiltIns } from '../migration/built-ins.ts';
import { holdsOtherData, takeCensus, type Census } from '../migration/census.ts';
import { translate } from '../migration/configuration.ts';
import { copyObjects } from '../migration/copy.ts';
import {
  applyTo,
  clearForCopy,
  resourcesOf,
  secretsOf,
  whatIsInTheWay,
  workspaceOf,
  type ApplyOptions,
} from '../migration/destination.ts';
import { Folder } from '../migration/folder.ts';
import { jobFor } from '../migration/job.ts';
import { Losses, type Loss } from '../migration/losses.ts';
import type { BucketPair } from '../migration/pairs.ts';
import { prove } from '../migration/proof.ts';
import { demandRclone, type Pace } from '../migration/rclone.ts';
import { isOneServer, openSide } from '../migration/sides.ts';
import { printable } from '../output/terminal.ts';
import { toYaml } from '../output/yaml.ts';
import { UserError } from '../user-error.ts';

interface Options extends ApplyOptions, Pace {
  from: string;
  to: string;
  out: string;
  namespace: string;
  buckets?: string[];
  acceptLoss?: Loss[];
  dryRun?: boolean;
  readAll?: boolean;
  job?: number;
  jobImage: string;
}

interface Work extends Census {
  entry: BucketEntry;
  pair: BucketPair;
}

type Backends = [source: Backend, destination: Backend];

const AGES =
  'Each copy is a new object, so its age starts again: expiry and transitions count from the day of the copy.';
const sizeOf = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

/** Throws if the bucket cannot be read, or is someone else's at the destination. Writes nothing. */
async function surveyBucket(
  entry: BucketEntry,
  [from, to]: Backends,
  losses: Losses,
  parallelism: number,
): Promise<Work> {
  const { name } = entry;
  const [original, copy] = await Promise.all([from.buckets.findByName(name), to.buckets.findByName(name)]);
  const source = await from.objectsOf(name, false);
  if (!source)
    throw new UserError(
      `bucket ${name}: no key may read it, and the source is never written to: allow one of its keys to read`,
    );
  const stamp = digestOf([await from.serverId(), original?.id]);
  const pair = {
    name,
    source,
    stamp,
    destination: copy && (await to.objectsOf(name, false)),
    destinationCan: to.capabilities,
  };
  const isTaken = copy && (pair.destination ? await holdsOtherData(pair) : !(await to.buckets.emptySince(copy)));
  if (isTaken)
    throw new UserError(
      `bucket ${name} already holds other data at the destination: empty it, or leave it out with --buckets`,
    );
  try {
    return {
      entry,
      pair,
      ...(await takeCensus(pair, entry, from.capabilities.supports.includes('versioning'), losses, parallelism)),
    };
  } catch (error) {
    if (asFailure(error).reason !== 'AccessDenied') throw error;
    throw new UserError(`bucket ${name} cannot be listed, with its versions: use keys that may read everything`);
  }
}

function report({ capabilities }: Backend, works: Work[], losses: Losses, all: boolean): string {
  const buckets = works.map(
    ({ entry, objects, toCopy }) => `  ${entry.name}: ${toCopy.count} of ${objects} objects, ${sizeOf(toCopy.bytes)}`,
  );
  const lost = losses.lines(all);
  const unlisted = `${capabilities.title} does not list an object a/b while there is an object a, so none such is counted or copied.`;
  return [
    'To copy:',
    ...buckets,
    ...(lost.length > 0 ? ['Cannot move:', ...lost] : ['Nothing was found that cannot move.']),
    ...(capabilities.hidesNestedObjects ? [unlisted] : []),
    AGES,
  ].join('\n');
}

/** Resolves to whether all matches. What changed meanwhile, or arrived wrong, gets one more try. */
async function copyAndProve(
  { entry, pair, toCopy, objects }: Work,
  backends: Backends,
  options: Options,
): Promise<boolean> {
  const { readAll = false, parallelism } = options;
  for (let [spool, tries] = [toCopy, 0]; ; tries++) {
    if (spool.count > 0) {
      await clearForCopy(backends[1], entry);
      const startedAt = performance.now();
      await copyObjects(pair, { toCopy: spool, objects }, backends, options);
      console.log(
        `${entry.name}: sent ${spool.count} objects in ${((performance.now() - startedAt) / 1000).toFixed(1)} s`,
      );
    }
    const proof = await prove(pair, readAll, parallelism);
    console.log(
      `${entry.name}: ${proof.matching} objects match, ${proof.read} of them byte by byte; ${proof.differing} differ`,
    );
    for (const line of proof.named) console.error(printable(`${entry.name}: ${line}`));
    if (proof.toCopy.count === 0 || tries > 0) return proof.differing === 0;
    spool = proof.toCopy;
  }
}

export async function run(options: Options): Promise<void> {
  const { namespace, requestTimeout, parallelism, acceptLoss = [], dryRun, job } = options;
  if (!dryRun && !job) demandRclone();
  const [from, to] = [
    await openSide('--from', options.from, namespace, requestTimeout),
    await openSide('--to', options.to, namespace, requestTimeout),
  ];
  if (await isOneServer(from, to)) throw new UserError('--from and --to lead to the same server: name two');
  const backends: Backends = [from.backend, to.backend];
  const [folder, losses] = [new Folder(options.out), new Losses()];
  const earlier = await folder.earlier(namespace);

  const translation = { tenant: to.store.metadata.name, destination: to.backend, earlier: earlier.secrets, losses };
  const draft = await translate(from.backend, options.buckets, earlier.names.Bucket, parallelism, translation);
  await carryBuiltIns(draft, ...backends);
  const buckets = (draft.lists.buckets ?? []) as BucketEntry[];
  const [resources, secrets] = [resourcesOf(draft.lists, to), secretsOf(draft, to)];
  const whole = await workspaceOf(resources, secrets, options);

  const works: Work[] = [];
  for (const entry of buckets.filter(({ name }) => options.buckets?.includes(name) ?? true))
    works.push(await surveyBucket(entry, backends, losses, parallelism));
  const inTheWay = await whatIsInTheWay(draft, to.backend, earlier);
  if (inTheWay.length > 0)
    throw new UserError(
      `the destination already has ${inTheWay.join(', ')}, which no run with this --out put there: remove or rename them, or pass the earlier --out`,
    );

  // With --job, standard output is for the Job alone.
  (job && !dryRun ? console.error : console.log)(report(from.backend, works, losses, dryRun === true));
  const unaccepted = losses.beyond(acceptLoss);
  const advice = `To go on without what cannot move, pass --accept-loss ${[...acceptLoss, ...unaccepted].join(',')}`;
  if (dryRun) {
    if (unaccepted.length > 0) console.log(advice);
    process.exitCode = works.some(({ pair, toCopy }) => toCopy.count > 0 || !pair.destination) ? 2 : 0;
    return;
  }
  if (unaccepted.length > 0) throw new UserError(`Nothing was written. ${advice}`);

  folder.save(resources, secrets, draft.keyMap);
  await applyTo(
    await workspaceOf(resourcesOf({ ...draft.lists, buckets: buckets.map(forTheCopy) }, to), secrets, options),
    options,
  );
  for (const { pair } of works) pair.destination = await to.backend.objectsOf(pair.name, true);
  if (job) {
    for (const { entry } of works) await clearForCopy(to.backend, entry);
    const shape = {
      ...options,
      name: `${to.store.metadata.name}-migration`,
      namespace: to.store.metadata.namespace,
      pods: job,
      image: options.jobImage,
    };
    const made = jobFor(
      works.map(({ pair }) => pair),
      backends,
      shape,
    );
    folder.write('job-secret.yaml', toYaml(made.secret), 0o600);
    process.stdout.write(toYaml(made.job));
    return console.error(
      `Apply ${folder.pathOf('job-secret.yaml')} and this Job. When it has finished, run this again without --job.`,
    );
  }

  let allMatch = true;
  for (const work of works) allMatch = (await copyAndProve(work, backends, options)) && allMatch;
  if (!allMatch)
    throw new UserError('The two sides differ. If apps still write to the source, stop them. Then run this again.');
  await applyTo(whole, options);
  const changed = draft.keyMap.filter(({ isChanged }) => isChanged).length;
  console.log(
    `All objects match. The manifests and Secrets are in ${options.out}.${changed > 0 ? ` ${changed} keys are new: see key-map.csv there.` : ''}`,
  );
}
