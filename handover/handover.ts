import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import { addressId } from '../engine/store/server-session.ts';
import type { KubeObject } from '../schemas/resource.ts';
import type { LiveCluster, Resources } from '../kube/live.ts';
import type { Edit } from './edits.ts';
import { isPausedFor, pause, resume } from './pause.ts';
import { movingSteps, regrantingSteps } from './references.ts';
import { finder, type Subject } from './subjects.ts';
import { stepsOf, type HandoverContext } from './transfer.ts';
import { clusterIdOn, openStore, withPortForwardAdvice, type ConnectOptions } from '../offline/servers.ts';
import { UserError } from '../failures/user-error.ts';
import { Inputs } from '../engine/loop/inputs.ts';

export type HandoverOptions = ConnectOptions & {
  namespace?: string;
  clusterId?: string;
  store?: string;
  yes?: boolean;
  timeout: number;
};

interface Work {
  steps: Edit[];
  notes: string[];
}

async function contextOf(
  { store, transfers, clusterIds }: Subject,
  cluster: LiveCluster,
  options: HandoverOptions,
): Promise<HandoverContext> {
  const inputs = new Inputs((kind, name) => cluster.input(store.metadata.namespace, kind, name));
  const backend = await openStore(store.spec, inputs, options, !options.yes).catch((error: unknown) => {
    throw error instanceof UserError ? error : withPortForwardAdvice(error);
  });
  const serverId = (await backend.serverId?.()) ?? addressId(backend.endpoint);
  if (clusterIds) return { cluster, backend, serverId, clusterIds };
  const marks = transfers.flatMap(({ from, to }) =>
    [from, to].flatMap((item) => (item?.kind === 'Bucket' && item.status?.ownerMark) || []),
  );
  const id =
    options.clusterId ?? marks[0]?.split('.').at(-1) ?? (transfers.length > 0 ? await clusterIdOn(backend) : undefined);
  return { cluster, backend, serverId, clusterIds: id === undefined ? undefined : { from: id, to: id } };
}

/** Throws, before anything is done, if any part cannot be. */
async function workFor(
  subjects: Subject[],
  resources: Resources,
  cluster: LiveCluster,
  options: HandoverOptions,
  isResumed: boolean,
): Promise<Work> {
  const work: Work = { steps: [], notes: [] };
  const namespaces: KubeObject[] = subjects.some(({ moves }) => moves.length > 0) ? await cluster.namespaces() : [];
  for (const subject of subjects) {
    const handover = await contextOf(subject, cluster, options);
    const transfers = [];
    for (const transfer of subject.transfers) transfers.push(await stepsOf(transfer, handover));
    const [{ from, to } = {}] = subject.transfers;
    if (subject.needsBucket && !transfers[0]?.hasBucket && (from ?? !(isResumed && to?.status?.owned)))
      throw new UserError(
        'no bucket on this server belongs to the old Bucket: check its namespace and name, and --cluster-id',
      );
    work.notes.push(...transfers.flatMap(({ notes }) => notes));
    work.steps.push(
      ...transfers.flatMap(({ giving }) => giving),
      ...regrantingSteps(subject, resources.items, handover, work.notes),
      ...(await movingSteps(subject, namespaces, handover)),
      ...transfers.flatMap(({ releasing }) => releasing),
    );
  }
  return work;
}

export interface Handover extends Work {
  /** The stores that are paused while it runs. */
  stores: ObjectStore[];
  /** Plans again once the stores are paused, and tells of each step when it is done. */
  run(onDone: (step: Edit) => void): Promise<void>;
}

/** Resolves to undefined if there is nothing to hand over. */
export async function planHandover(
  cluster: LiveCluster,
  operands: string[],
  options: HandoverOptions,
): Promise<Handover | undefined> {
  const subjectsIn = finder(operands, options.namespace ?? cluster.namespace, options.store);
  const [resources, name] = [await cluster.resources(), `handover ${operands.join(' ')}`];
  const subjects = subjectsIn(resources);
  if (options.endpoint && subjects.length > 1)
    throw new UserError('--endpoint is for one server: name its store with --store');
  const isResumed = resources.stores.some((store) => isPausedFor(store, name));
  const work = await workFor(subjects, resources, cluster, options, isResumed);
  if (work.steps.length === 0 && !isResumed) return undefined;
  const stores = [...new Set(subjects.flatMap(({ store, formerStore = store }) => [store, formerStore]))];

  const run: Handover['run'] = async (onDone) => {
    let hasBegun = isResumed;
    try {
      const paused = await pause(cluster, stores, name, options.timeout);
      for (const step of (await workFor(subjectsIn(paused), paused, cluster, options, isResumed)).steps) {
        hasBegun = true;
        await step.run();
        onDone(step);
      }
    } catch (error) {
      if (hasBegun) console.error('The handover is not finished, so its stores stay paused: run this again.');
      else await resume(cluster, name);
      throw error;
    }
    await resume(cluster, name);
  };
  return { ...work, stores, run };
}
