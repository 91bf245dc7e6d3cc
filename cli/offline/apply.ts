import { setTimeout as sleep } from 'node:timers/promises';
import { KeyedLock } from '../../concurrency/keyed-lock.ts';
import { changesMade, converge, SETTLE_MS, type Outcome, type Runner } from '../../engine/converge.ts';
import { asFailure, type Failure } from '../../failures/failure.ts';
import { nameOf } from '../../schemas/items/all.ts';
import { printable } from '../output/terminal.ts';
import { storeResult, type Result } from './results.ts';
import { inDependencyOrder, type Turn } from './schedule.ts';
import type { SecretFile } from './secret-file.ts';
import type { Store, Workspace } from './workspace.ts';

/** Transient for a worker, which can wait for someone to fix them. Here that someone is watching. */
const NEEDS_A_PERSON = ['UntrustedCertificate', 'ClockSkew', 'RestartNeeded', 'InternalError'];
const LONGEST_PAUSE_MS = 5000;

/** Tries until there is no failure, the failure will not pass, or the time is up. */
async function persist(
  subject: string,
  deadline: number,
  attempt: () => Promise<{ failure?: Failure; secrets?: string[]; final?: boolean }>,
): Promise<Failure | undefined> {
  for (let tries = 0, said = ''; ; tries++) {
    const { failure, secrets, final } = await attempt();
    const mayPass = ({ severity, reason }: Failure): boolean =>
      severity !== 'permanent' && !NEEDS_A_PERSON.includes(reason);
    if (!failure?.parts.some(mayPass) || final) return failure;
    const left = deadline - performance.now();
    const pause = failure.details.retryAfterMs ?? Math.min(200 * 2 ** tries, LONGEST_PAUSE_MS, left);
    if (left <= 0 || pause > left) return failure;
    const { message } = failure.toVerdict(secrets ?? []);
    if (message !== said && failure.severity === 'transient')
      console.error(printable(`${subject}: retrying: ${(said = message)}`));
    await sleep(pause);
  }
}

async function applyItem(
  { job, context, limit, lostADependency }: Turn,
  locks: KeyedLock,
  deadline: number,
  secretFile: SecretFile | undefined,
): Promise<Outcome> {
  const { item } = job;
  const { kind } = item;
  const nothing = (): Promise<void> => Promise.resolve();
  const runner: Runner = {
    withClaim: ({ name, lock = name }, work) => locks.hold(`${kind} ${lock}`, work),
    saveIntent: (status) => Promise.resolve(secretFile?.remember(item, status)),
    announce: nothing,
    beforeWrite: nothing,
    settleMs: SETTLE_MS,
  };
  let sofar: Outcome = { status: item.status ?? {}, actions: [] };
  await persist(`${kind} ${nameOf(item)}`, deadline, async () => {
    const outcome = await limit(() => converge(job.reconciler, { ...job.item, status: sofar.status }, context, runner));
    const unconfirmed = [...(sofar.unconfirmed ?? []), ...(outcome.unconfirmed ?? [])];
    sofar = { ...outcome, actions: [...sofar.actions, ...outcome.actions], unconfirmed };
    return {
      failure: outcome.failure,
      secrets: context.inputs.secrets,
      final:
        lostADependency &&
        outcome.failure?.parts.every(
          ({ reason, severity }) => reason.startsWith('WaitingFor') || severity === 'permanent',
        ),
    };
  });
  secretFile?.remember(item, sofar.status);
  return { ...sofar, actions: changesMade(sofar) };
}

export async function applyAll(
  workspace: Workspace,
  options: { parallelism: number; timeout: number },
  report: (result: Result) => Result,
): Promise<Result[]> {
  const deadline = performance.now() + options.timeout;
  const applyStore = async (store: Store): Promise<Result[]> => {
    const failure = await persist(`ObjectStore ${store.key}`, deadline, async () => ({
      failure: await store.backend.check().then(() => undefined, asFailure),
    }));
    if (failure) return [report(storeResult(store, failure))];
    const locks = new KeyedLock();
    return inDependencyOrder(
      store,
      options.parallelism,
      (turn) => applyItem(turn, locks, deadline, workspace.secretFile),
      report,
    );
  };
  return (await Promise.all([...workspace.stores.values()].map(applyStore))).flat();
}
