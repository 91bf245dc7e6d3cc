import { CLUSTER_ID_RULE, isClusterId } from '../../engine/kinds/bucket/naming.ts';
import { addressId } from '../../engine/store/server-session.ts';
import type { Bucket } from '../../schemas/kinds/bucket/bucket.ts';
import { keyOf, type KubeObject } from '../../schemas/resource.ts';
import { LiveCluster, type ClusterOptions, type Resources } from '../../kube/live.ts';
import type { Edit } from '../../handover/edits.ts';
import { isPausedFor, pause, resume } from '../../handover/pause.ts';
import { movingSteps, regrantingSteps } from '../../handover/references.ts';
import { SUBJECTS, type Subject } from '../../handover/subjects.ts';
import { stepsOf, type HandoverContext } from '../../handover/transfer.ts';
import { colors, printable } from '../../text/terminal.ts';
import { clusterIdOn, reachStore, withRouteAdvice, type Route } from '../../offline/servers.ts';
import { UserError } from '../../failures/user-error.ts';
import { Inputs } from '../../engine/loop/inputs.ts';

type Options = Route &
  ClusterOptions & { namespace?: string; clusterId?: string; store?: string; yes?: boolean; timeout: number };

interface Work {
  steps: Edit[];
  notes: string[];
}

async function contextOf(
  { store, transfers, clusterIds }: Subject,
  cluster: LiveCluster,
  options: Options,
): Promise<HandoverContext> {
  const inputs = new Inputs((kind, name) => cluster.input(store.metadata.namespace, kind, name));
  const backend = await reachStore(store.spec, inputs, options, !options.yes);
  await backend.check().catch((error: unknown) => {
    throw withRouteAdvice(error);
  });
  const serverId = (await backend.serverId?.()) ?? addressId(backend.endpoint);
  if (clusterIds) return { cluster, backend, serverId, clusterIds };
  const marks = transfers.flatMap(({ from, to }) =>
    [from, to].flatMap((item) => (item as Bucket | undefined)?.status?.ownerMark ?? []),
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
  options: Options,
  wasCutOff: boolean,
): Promise<Work> {
  const work: Work = { steps: [], notes: [] };
  const namespaces: KubeObject[] = subjects.some(({ moves }) => moves.length > 0) ? await cluster.namespaces() : [];
  for (const subject of subjects) {
    const handover = await contextOf(subject, cluster, options);
    const transfers = [];
    for (const transfer of subject.transfers) transfers.push(await stepsOf(transfer, handover));
    const [{ from, to } = {}] = subject.transfers;
    if (subject.needsBucket && !transfers[0]?.hasBucket && (from ?? !(wasCutOff && to?.status?.owned)))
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

const lineOf = ({ subject, text }: Edit): string => `${colors.bold(printable(subject))} ${printable(text)}`;

function finder(
  what: string,
  from: string,
  to: string,
  namespace: string,
  only: string | undefined,
): (resources: Resources) => Subject[] {
  if (!Object.hasOwn(SUBJECTS, what))
    throw new UserError(`"${printable(what)}" cannot be handed over: use ${Object.keys(SUBJECTS).join(', ')}`);
  if (what === 'cluster' && ![from, to].every(isClusterId)) throw new UserError(CLUSTER_ID_RULE);
  const [a, b] = [from, to].map((name) => (name.includes('/') ? name : `${namespace}/${name}`));
  if (a === b) throw new UserError('the old owner and the new one are the same: name two');
  return (resources) => {
    const subjects = SUBJECTS[what as keyof typeof SUBJECTS](from, to, resources, namespace);
    if (!only) return subjects;
    const chosen = subjects.filter(({ store }) => keyOf(store) === only);
    if (chosen.length === 0)
      throw new UserError(`--store: no ObjectStore ${printable(only)} has anything to hand over: write namespace/name`);
    return chosen;
  };
}

export async function run(options: Options, [what = '', from = '', to = '']: string[]): Promise<void> {
  const cluster = new LiveCluster(options);
  const subjectsIn = finder(what, from, to, options.namespace ?? cluster.namespace, options.store);
  const [resources, handover] = [await cluster.resources(), `handover ${what} ${from} ${to}`];
  const subjects = subjectsIn(resources);
  if (options.endpoint && subjects.length > 1)
    throw new UserError('--endpoint is for one server: name its store with --store');
  const wasCutOff = resources.stores.some((store) => isPausedFor(store, handover));
  const { steps, notes } = await workFor(subjects, resources, cluster, options, wasCutOff);
  if (steps.length === 0 && !wasCutOff) return console.log('Nothing to hand over.');

  const stores = [
    ...new Set(subjects.flatMap(({ store, formerStore }) => [store, ...(formerStore ? [formerStore] : [])])),
  ];
  const noted = notes.map((note) => `! ${printable(note)}`);
  if (!options.yes) {
    const pausing = `ObjectStore ${stores.map(keyOf).join(' and ')} is paused meanwhile, which stops no key and no request.`;
    console.log(
      [...steps.map(lineOf), ...noted, '', `${pausing} No object is copied. Pass --yes to do it.`].join('\n'),
    );
    process.exitCode = 2;
    return;
  }

  let hasBegun = wasCutOff;
  try {
    const still = await pause(cluster, stores, handover, options.timeout);
    for (const step of (await workFor(subjectsIn(still), still, cluster, options, wasCutOff)).steps) {
      hasBegun = true;
      await step.run();
      console.log(lineOf(step));
    }
  } catch (error) {
    if (hasBegun) console.error('The handover is not finished, so its stores stay paused: run this again.');
    else await resume(cluster, handover);
    throw error;
  }
  await resume(cluster, handover);
  const next = what === 'cluster' ? `The worker's cluster id must be ${to}.` : `The old ${what} can be deleted.`;
  console.log([...noted, `Handed over. ${next}`].join('\n'));
}
