import { setTimeout as sleep } from 'node:timers/promises';
import { asFailure, type Failure } from '../../failures/failure.ts';
import type { ItemOutcome, MemoryHost } from '../../engine/memory-host.ts';
import { nameOf, type Item } from '../../schemas/items/all.ts';
import { printable } from '../output/terminal.ts';
import { itemResult, storeResult, type Result } from './results.ts';
import type { Store, Workspace } from './workspace.ts';
import type { Backend } from '../../backends/backend.ts';
import { inBulk, isWorthIt } from '../../backends/bulk.ts';
import { forEach } from '../../concurrency/for-each.ts';

type Attempt = Partial<Pick<ItemOutcome, 'failure' | 'secrets'>>;

/** Transient for a worker, which can wait for someone to fix them. Here that someone is watching. */
const NEEDS_A_PERSON = ['UntrustedCertificate', 'ClockSkew', 'RestartNeeded', 'InternalError'];
const LONGEST_PAUSE_MS = 5000;

/** Tries until there is no failure, the failure will not pass, or the time is up. */
async function persist<T extends Attempt>(
  subject: string,
  deadline: number,
  attempt: () => Promise<T>,
  isInVain: (failure: Failure) => boolean = () => false,
): Promise<T> {
  const mayPass = (part: Failure): boolean =>
    part.severity !== 'permanent' && !NEEDS_A_PERSON.includes(part.reason) && !isInVain(part);
  for (let tries = 0, said = ''; ; tries++) {
    const last = await attempt();
    const { failure, secrets = [] } = last;
    if (!failure?.parts.some(mayPass)) return last;
    const left = deadline - performance.now();
    const pause = failure.details.retryAfterMs ?? Math.min(200 * 2 ** tries, LONGEST_PAUSE_MS, left);
    if (left <= 0 || pause > left) return last;
    const { message } = failure.toVerdict(secrets);
    if (message !== said && failure.severity === 'transient')
      console.error(printable(`${subject}: retrying: ${(said = message)}`));
    await sleep(pause);
  }
}

function applyItem(
  host: MemoryHost,
  item: Item,
  deadline: number,
  exported: Backend | undefined,
): Promise<ItemOutcome> {
  const waitsForAFailure = ({ reason }: Failure): boolean =>
    reason.startsWith('WaitingFor') && !host.usesOnlyReady(item);
  let tries = 0;
  const attempt = (): Promise<ItemOutcome> => host.reconcile(item, tries++ === 0 ? { inBulk: () => exported } : {});
  return persist(`${item.kind} ${nameOf(item)}`, deadline, attempt, waitsForAFailure);
}

/** Makes many new buckets without reading each back. Resolves to a backend that reads them all back at once. */
async function makeBuckets(
  host: MemoryHost,
  items: Item[],
  backend: Backend,
  parallelism: number,
): Promise<Backend | undefined> {
  const buckets = items.filter(({ kind }) => kind === 'Bucket');
  const mayPay = backend.bulkReads && isWorthIt(buckets.length, 0);
  const listed = mayPay && (await backend.buckets.list().catch(() => undefined));
  if (!listed || !isWorthIt(buckets.length, listed.length)) return undefined;
  const existing = new Set(listed);
  const isNew = (item: Item): boolean => !existing.has(nameOf(item)) && !host.usesOthers(item);
  let isInTrouble = false;
  await forEach(buckets.filter(isNew), parallelism, async (item) => {
    const { failure } = isInTrouble ? {} : await host.reconcile(item, { onlyWrites: true });
    // The rest are left to the usual way, which waits and tries again.
    isInTrouble ||= failure?.parts.some(({ reason }) => reason !== 'Progressing') ?? false;
  });
  return inBulk(backend, () => ({ buckets: buckets.length, identities: 0 }));
}

/** With no `timeout`, each is tried once. */
export async function applyAll(
  workspace: Workspace,
  { parallelism, timeout = 0 }: { parallelism: number; timeout?: number },
  report: (result: Result) => Result = (result) => result,
): Promise<Result[]> {
  const deadline = performance.now() + timeout;
  const applyStore = async ([key, { session, items }]: [string, Store]): Promise<Result[]> => {
    const { failure } = await persist(`ObjectStore ${key}`, deadline, async () => ({
      failure: await session.check().then(() => undefined, asFailure),
    }));
    if (failure) {
      for (const item of items) workspace.finished(item);
      return [report(storeResult(key, failure))];
    }
    const host = workspace.hostOf(items, parallelism);
    const exported = await makeBuckets(host, items, session.backend, parallelism);
    return host.inOrder(items, async (item) => {
      const outcome = await applyItem(host, item, deadline, item.kind === 'Bucket' ? exported : undefined);
      workspace.finished(item);
      return report(itemResult(outcome));
    });
  };
  return (await Promise.all([...workspace.stores].map(applyStore))).flat();
}
