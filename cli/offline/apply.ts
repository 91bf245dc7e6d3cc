import { setTimeout as sleep } from 'node:timers/promises';
import { asFailure, type Failure } from '../../failures/failure.ts';
import type { ItemOutcome, MemoryHost } from '../../engine/memory-host.ts';
import { nameOf, type Item } from '../../schemas/items/all.ts';
import { printable } from '../output/terminal.ts';
import { itemResult, storeResult, type Result } from './results.ts';
import type { Store, Workspace } from './workspace.ts';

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

function applyItem(host: MemoryHost, item: Item, deadline: number): Promise<ItemOutcome> {
  const waitsForAFailure = ({ reason }: Failure): boolean =>
    reason.startsWith('WaitingFor') && !host.usesOnlyReady(item);
  return persist(`${item.kind} ${nameOf(item)}`, deadline, () => host.reconcile(item), waitsForAFailure);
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
    if (failure) return [report(storeResult(key, failure))];
    const host = workspace.hostOf(items, parallelism);
    return host.inOrder(items, async (item) => report(itemResult(await applyItem(host, item, deadline))));
  };
  return (await Promise.all([...workspace.stores].map(applyStore))).flat();
}
