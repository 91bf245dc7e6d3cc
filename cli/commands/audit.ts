import type { Backend } from '../../backends/contract/backend.ts';
import { EVERYTHING, inBulk } from '../../backends/contract/bulk.ts';
import { accessTo } from '../../audit/bucket-access.ts';
import { auditServer } from '../../audit/checks/audit.ts';
import { readBucket } from '../../access/buckets.ts';
import { CHECKS, type Audit } from '../../audit/checks/findings.ts';
import { allGaps, noGaps, type Gaps } from '../../access/gaps.ts';
import { failedTrialOf } from '../../engine/keys/isolation.ts';
import { readRootKeys } from '../../engine/store/store-inputs.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';
import { namesStore, readAccepted, setAside, type StoreFinding } from '../../audit/accepted.ts';
import { showAccess, showFindings, type AccessReport, type Format } from '../output/audit-formats.ts';
import { declaredOn, showsTheSame, subjectsInCluster, subjectsInFiles, type Subjects } from '../../audit/subjects.ts';
import type { ClusterOptions } from '../../kube/live.ts';
import { printable } from '../../text/terminal.ts';
import { reachStore, withRouteAdvice, type Route } from '../../offline/servers.ts';
import { UserError } from '../../failures/user-error.ts';
import { acceptedRisksOf } from '../../audit/accepted-risks.ts';

interface Options extends Route, ClusterOptions {
  output: Format;
  cluster?: boolean;
  store?: string;
  bucket?: string;
  accept?: string;
  maxKeyAge: number;
  namespace: string;
  clusterId?: string;
  parallelism: number;
}

const UNTRIED = 'whether the server holds keys to their policies, which takes a trial: --cluster has its result';

type Work = (audit: Audit, store: string) => Promise<Gaps>;

/** One for each server. */
function storesToRead(
  { stores, isOfCluster }: Subjects,
  { store: wanted, endpoint, adminEndpoint }: Options,
): ObjectStore[] {
  const named = stores.filter((store) => !wanted || namesStore(wanted, keyOf(store)));
  if (named.length === 0 && wanted && stores.length > 0)
    throw new UserError(printable(`--store: there is no store ${wanted}: use one of ${stores.map(keyOf).join(', ')}`));
  if (named.length === 0)
    throw new UserError(
      isOfCluster
        ? 'this cluster has no ObjectStore: check --context'
        : 'the files have no ObjectStore, and no Tenant with external or credsSecret: add one, or pass --cluster',
    );
  const isReady = (store: ObjectStore): number => Number(store.status?.phase === 'Ready');
  const distinct = named
    .toSorted((a, b) => isReady(b) - isReady(a))
    .filter((store, index, all) => all.findIndex((other) => showsTheSame(store, other)) === index);
  if ((endpoint ?? adminEndpoint) && distinct.length > 1)
    throw new UserError(`--endpoint is for one server, and there are ${distinct.length}: name one with --store`);
  return distinct;
}

/** A store that cannot be read holds up no other. */
async function onEachServer(
  subjects: Subjects,
  options: Options,
  work: Work,
): Promise<Pick<AccessReport, 'notes' | 'errors'>> {
  const { bucket, clusterId, maxKeyAge: maxKeyAgeMs, parallelism } = options;
  const stores = storesToRead(subjects, options);
  const [notes, errors]: [string[], string[]] = [[], []];
  for (const store of stores) {
    const inputs = subjects.inputsIn(store.metadata.namespace);
    const fail = (message: string): void => {
      errors.push(`ObjectStore ${keyOf(store)}: ${message}`);
      console.error(printable(errors.at(-1) ?? ''));
    };
    try {
      await readRootKeys(store.spec, inputs);
      const server = await reachStore(store.spec, inputs, options, true);
      await server.check();
      const backend: Backend = inBulk(server, () => (bucket ? { ...EVERYTHING, buckets: 1 } : EVERYTHING));
      const declared = await declaredOn(store, backend, subjects, clusterId);
      const { unseen, unread } = await work(
        { backend, ...declared, maxKeyAgeMs, parallelism, now: new Date() },
        keyOf(store),
      );
      notes.push(
        ...unseen.map(
          (what) => `Not seen${stores.length > 1 ? ` on ${keyOf(store)}` : ''}: ${what.replace(/\.$/, '')}.`,
        ),
      );
      for (const what of unread) fail(`not seen: ${what}`);
    } catch (error) {
      if (error instanceof UserError) throw error;
      const failure = withRouteAdvice(error);
      const { missing } = failure.details;
      const isNotInFiles = missing && !subjects.isOfCluster;
      const message = isNotInFiles
        ? `${missing} is not in the files: add it, or pass --cluster`
        : failure.toVerdict(inputs.secrets).message;
      fail(message);
    }
  }
  return { notes, errors };
}

async function reportAccess(name: string, subjects: Subjects, options: Options): Promise<void> {
  const access: AccessReport['access'] = [];
  const remarks = await onEachServer(subjects, options, async ({ backend, declared }, store) => {
    const bucket = await readBucket(backend, name);
    if (!bucket) return noGaps();
    const failedTrial = subjects.stores.some((one) => keyOf(one) === store && failedTrialOf(one));
    const found = await accessTo(bucket, backend, declared, failedTrial);
    for (const row of found.access) access.push({ ...row, store });
    return backend.keyTrial && !subjects.isOfCluster ? allGaps(found.gaps, { unseen: [UNTRIED] }) : found.gaps;
  });
  // Root is listed for every bucket that there is.
  if (access.length + remarks.errors.length === 0)
    throw new UserError(
      `--bucket: there is no bucket ${name}: give its name on the server, as kubectl get buckets shows it`,
    );
  if (access.length > 0 || options.output === 'json')
    console.log(showAccess({ bucket: name, access, ...remarks }, options.output));
  process.exitCode = remarks.errors.length > 0 ? 1 : 0;
}

async function reportFindings(subjects: Subjects, options: Options): Promise<void> {
  const entries = options.accept === undefined ? [] : await readAccepted(options.accept);
  const [all, audited]: [StoreFinding[], string[]] = [[], []];
  const { notes, errors } = await onEachServer(subjects, options, async (audit, store) => {
    const { findings, gaps } = await auditServer(audit);
    for (const finding of findings) all.push({ ...finding, store });
    audited.push(store);
    return gaps;
  });
  const skipped = subjects.stores.map(keyOf).filter((store) => !audited.includes(store));
  all.sort((a, b) => CHECKS.indexOf(a.check) - CHECKS.indexOf(b.check));
  const { findings, accepted, notes: ofEntries } = setAside(all, entries, skipped, new Date());
  const risks = acceptedRisksOf(
    subjects.stores.filter((store) => !options.store || namesStore(options.store, keyOf(store))),
  );
  const report = { findings, accepted, notes: [...risks, ...notes, ...(errors.length > 0 ? [] : ofEntries)], errors };
  if (audited.length > 0 || options.output !== 'text') console.log(showFindings(report, options.output));
  process.exitCode = errors.length > 0 ? 1 : findings.length > 0 ? 2 : 0;
}

export async function run(options: Options, paths: string[]): Promise<void> {
  const { cluster = false, bucket, accept, namespace } = options;
  if (cluster === paths.length > 0) throw new UserError('pass either the files that declare the server, or --cluster');
  if (bucket && accept !== undefined)
    throw new UserError('--accept is for findings, and --bucket has none: remove one');
  if (accept === '-' && paths.includes('-'))
    throw new UserError('standard input can be read once: pass the other as a file');
  const subjects = cluster ? await subjectsInCluster(options) : await subjectsInFiles(paths, namespace);
  await (bucket ? reportAccess(bucket, subjects, options) : reportFindings(subjects, options));
}
