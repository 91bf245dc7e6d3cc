// The two reports of `tenantry audit`: the findings, and who can reach a bucket.
import { readBucket } from '../access/buckets.ts';
import { allGaps, noGaps, type Gaps } from '../access/gaps.ts';
import { EVERYTHING, inBulk } from '../backends/contract/bulk.ts';
import { failedTrialOf } from '../engine/keys/isolation.ts';
import { UserError } from '../failures/user-error.ts';
import { openStore, type ConnectOptions } from '../offline/servers.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import { describeRisk } from '../schemas/kinds/object-store/risks.ts';
import { keyOf } from '../schemas/resource.ts';
import { readAccepted, setAside, type StoreFinding } from './accepted-findings.ts';
import { accessTo, type Access } from './bucket-access.ts';
import { auditServer } from './checks/audit.ts';
import { CHECKS, type Audit } from './checks/findings.ts';
import { declaredOn } from './declarations.ts';
import { distinctStores, namesStore, whyStoreFailed, type Declarations } from '../offline/declarations.ts';

export interface AuditOptions extends ConnectOptions {
  store?: string;
  bucket?: string;
  accept?: string;
  maxKeyAge: number;
  clusterId?: string;
  parallelism: number;
}

export interface NotesAndErrors {
  notes: string[];
  /** One for each store, or part of one, that could not be read. */
  errors: string[];
}

export interface FindingsReport extends NotesAndErrors {
  findings: StoreFinding[];
  accepted: StoreFinding[];
}

export interface AccessReport extends NotesAndErrors {
  bucket: string;
  access: (Access & { store: string })[];
}

const UNTRIED = 'whether the server holds keys to their policies, which takes a trial: --cluster has its result';

/** One store for each server. */
function storesToRead(declarations: Declarations, { store, endpoint, adminEndpoint }: AuditOptions): ObjectStore[] {
  const distinct = distinctStores(declarations, store);
  if ((endpoint ?? adminEndpoint) && distinct.length > 1)
    throw new UserError(`--endpoint is for one server, and there are ${distinct.length}: name one with --store`);
  return distinct;
}

/** A store that cannot be read holds up no other. */
async function onEachServer(
  declarations: Declarations,
  options: AuditOptions,
  read: (audit: Audit, store: ObjectStore) => Promise<Gaps>,
): Promise<NotesAndErrors> {
  const { bucket, clusterId, maxKeyAge: maxKeyAgeMs, parallelism } = options;
  const stores = storesToRead(declarations, options);
  const [notes, errors]: [string[], string[]] = [[], []];
  for (const store of stores) {
    const inputs = declarations.inputsIn(store.metadata.namespace);
    const fail = (message: string): number => errors.push(`ObjectStore ${keyOf(store)}: ${message}`);
    try {
      const server = await openStore(store.spec, inputs, options, true);
      const backend = inBulk(server, () => (bucket ? { ...EVERYTHING, buckets: 1 } : EVERYTHING));
      const declared = await declaredOn(store, backend, declarations, clusterId);
      const { unseen, unread } = await read({ backend, ...declared, maxKeyAgeMs, parallelism, now: new Date() }, store);
      const where = stores.length > 1 ? ` on ${keyOf(store)}` : '';
      for (const what of unseen) notes.push(`Not seen${where}: ${what.replace(/\.$/, '')}.`);
      for (const what of unread) fail(`not seen: ${what}`);
    } catch (error) {
      if (error instanceof UserError) throw error;
      fail(whyStoreFailed(error, declarations, inputs));
    }
  }
  return { notes, errors };
}

export async function accessReport(
  name: string,
  declarations: Declarations,
  options: AuditOptions,
): Promise<AccessReport> {
  const access: AccessReport['access'] = [];
  const { notes, errors } = await onEachServer(declarations, options, async ({ backend, declared }, store) => {
    const bucket = await readBucket(backend, name);
    if (!bucket) return noGaps();
    const found = await accessTo(bucket, backend, declared, Boolean(failedTrialOf(store)));
    for (const row of found.access) access.push({ ...row, store: keyOf(store) });
    return backend.keyTrial && !declarations.isOfCluster ? allGaps(found.gaps, { unseen: [UNTRIED] }) : found.gaps;
  });
  // Root is listed for every bucket that there is.
  if (access.length + errors.length === 0)
    throw new UserError(
      `--bucket: there is no bucket ${name}: give its name on the server, as kubectl get buckets shows it`,
    );
  return { bucket: name, access, notes, errors };
}

/** One line for each entry of `acceptRisks`. They are no findings, since the platform team has accepted them by name. */
function acceptedRisksOf(store: ObjectStore): string[] {
  return [...new Set(store.spec.acceptRisks)].map((risk) => `On ${keyOf(store)}, ${describeRisk(risk)}.`);
}

export async function findingsReport(
  declarations: Declarations,
  options: AuditOptions,
): Promise<{ report: FindingsReport; hasReadAny: boolean }> {
  const { stores } = declarations;
  const entries = options.accept === undefined ? [] : await readAccepted(options.accept);
  const [all, audited]: [StoreFinding[], ObjectStore[]] = [[], []];
  const { notes, errors } = await onEachServer(declarations, options, async (audit, store) => {
    const { findings, gaps } = await auditServer(audit);
    for (const finding of findings) all.push({ ...finding, store: keyOf(store) });
    audited.push(store);
    return gaps;
  });
  const skipped = stores.filter((store) => !audited.includes(store)).map(keyOf);
  all.sort((a, b) => CHECKS.indexOf(a.check) - CHECKS.indexOf(b.check));
  const { findings, accepted, notes: ofEntries } = setAside(all, entries, skipped, new Date());
  const risks = stores
    .filter((store) => !options.store || namesStore(options.store, keyOf(store)))
    .flatMap(acceptedRisksOf);
  const report = { findings, accepted, notes: [...risks, ...notes, ...(errors.length > 0 ? [] : ofEntries)], errors };
  return { report, hasReadAny: audited.length > 0 };
}
