import type { Backend, FoundBucket } from '../backends/contract/backend.ts';
import { planKeyRemoval } from '../engine/keys/removal.ts';
import { ownerMark } from '../engine/kinds/bucket/naming.ts';
import type { Context } from '../engine/loop/context.ts';
import type { Bucket, BucketStatus } from '../schemas/kinds/bucket/bucket.ts';
import { descriptorOf, type Item } from '../schemas/kinds/items.ts';
import { defined } from '../schemas/values/json.ts';
import type { KeyStatus } from '../schemas/keys/keys.ts';
import { FINALIZER, idOf, isPaused, namespaceOf, ownerReferenceTo, PAUSED_ANNOTATION } from '../schemas/resource.ts';
import type { LiveCluster } from '../kube/live.ts';
import { UserError } from '../failures/user-error.ts';
import { merge, replaceStatus, type Edit } from './edits.ts';
import type { Transfer } from './subjects.ts';
import { Inputs } from '../engine/loop/inputs.ts';

export interface HandoverContext {
  cluster: LiveCluster;
  backend: Backend;
  serverId: string;
  /** Undefined where buckets are not marked. */
  clusterIds: { from: string; to: string } | undefined;
}

/** The steps of one transfer. Every transfer's `giving` runs before any `releasing`. */
export interface TransferEdits {
  giving: Edit[];
  releasing: Edit[];
  notes: string[];
  hasBucket?: boolean;
}

const REFUSALS = ['NotShared', 'OverLimit', 'InvalidSpec'];
/** The fields of a status that are about the resource itself, and so stay with it. */
const OF_THE_RESOURCE = [
  'phase',
  'reason',
  'message',
  'cause',
  'conditions',
  'observedGeneration',
  'allotted',
  'allottedBy',
  'allottedElsewhere',
];
/** The fields that the worker works out again for the new resource. */
const RESET = ['inputs', 'dropped'];

function fieldsOf(status: BucketStatus | undefined, keeps: (field: string) => boolean): BucketStatus {
  return Object.fromEntries(Object.entries(status ?? {}).filter(([field]) => keeps(field)));
}

/** Gives the new resource what `status` remembers of the server. */
function giving({ to }: Transfer, status: BucketStatus, text: string, { cluster }: HandoverContext): Edit {
  const given = defined({
    ...fieldsOf(status, (field) => ![...OF_THE_RESOURCE, ...RESET].includes(field)),
    connectionSecret: status.connectionSecret && descriptorOf(to).writesSecret?.(to),
    ...fieldsOf(to.status, (field) => OF_THE_RESOURCE.includes(field)),
  });
  return { subject: idOf(to), text, run: () => replaceStatus(cluster.client, to, given) };
}

/** The key in a generated Secret goes on only if the Secret is the new resource's. */
async function secretSteps({ from, to }: Transfer, { cluster }: HandoverContext, notes: string[]): Promise<Edit[]> {
  const status: KeyStatus | undefined = from?.status;
  const name = status?.connectionSecret;
  const wanted = descriptorOf(to).writesSecret?.(to);
  const secret = from && name ? await cluster.secretsOf(from).read(name) : undefined;
  if (!from || !name || secret?.owner !== 'us') return [];
  if (secret.data.AWS_ROLE_ARN && namespaceOf(from) !== namespaceOf(to)) {
    notes.push(`pods in ${namespaceOf(from)} get no more short-lived keys, and those of ${idOf(to)} do`);
    return [];
  }
  if (!wanted) {
    notes.push(`${idOf(to)} asks for no Secret, so the key in Secret ${name} will be revoked`);
    return [];
  }
  const subject = idOf(to);
  if (wanted === name && namespaceOf(from) === namespaceOf(to)) {
    const object = { apiVersion: 'v1', kind: 'Secret', metadata: { namespace: namespaceOf(to), name } };
    const change = { metadata: { ownerReferences: [ownerReferenceTo(to)] } };
    const text = `owns Secret ${name}, whose key keeps working`;
    return [{ subject, text, run: () => merge(cluster.client, object, change) }];
  }
  const there = await cluster.secretsOf(to).read(wanted);
  if (there?.owner === 'other')
    throw new UserError(`${subject}: Secret ${wanted} is someone else's: choose another name`);
  notes.push(
    `Secret ${namespaceOf(from)}/${name} goes with ${idOf(from)}. Whoever has read it keeps access until the key is rotated`,
  );
  const isCopied =
    there && ['AWS_ACCESS_KEY_ID', 'AWS_ROLE_ARN'].every((entry) => there.data[entry] === secret.data[entry]);
  const text = `gets the key of Secret ${name}, in Secret ${wanted}`;
  return isCopied ? [] : [{ subject, text, run: () => cluster.secretsOf(to).write(wanted, secret.data) }];
}

/** A resource that is paused, with no status and no finalizer, does nothing to the server even when it is deleted. */
function releasing(from: Item | undefined, { cluster: { client } }: HandoverContext): Edit[] {
  const { finalizers = [] } = from?.metadata ?? {};
  if (!from || (isPaused(from) && !from.status?.owned && !finalizers.includes(FINALIZER))) return [];
  const run = async (): Promise<void> => {
    await merge(client, from, { metadata: { annotations: { [PAUSED_ANNOTATION]: 'true' } } });
    await replaceStatus(client, from, {});
    await merge(client, from, { metadata: { finalizers: finalizers.filter((name) => name !== FINALIZER) } });
  };
  return [{ subject: idOf(from), text: 'lets go, and is paused: deleting it will change nothing on the server', run }];
}

/** A Suffixed Bucket that was applied before the handover has made a bucket of its own. */
async function discarding(
  to: Bucket,
  bucket: FoundBucket,
  { cluster, backend, serverId }: HandoverContext,
): Promise<Edit[]> {
  const { status = {} } = to;
  const isOwn = status.owned && status.serverId === serverId && status.bucketId !== bucket.id;
  const own = isOwn && status.bucketId ? await backend.buckets.findById(status.bucketId) : undefined;
  if (!own) return [];
  const { bucketName = own.id } = status;
  if (!(await backend.buckets.emptySince(own)))
    throw new UserError(
      `${idOf(to)} already keeps objects in bucket ${bucketName}: move them out, or hand over to another Bucket`,
    );
  const context = {
    backend,
    mode: {},
    inputs: new Inputs((kind, name) => cluster.input(undefined, kind, name)),
    connectionSecrets: cluster.secretsOf(to),
  } as Context;
  const run = async (): Promise<void> => {
    // The first round removes the keys, and the second what they shared, such as their policy.
    for (let round = 0; backend.keyring && round < 2; round++)
      for (const action of (await planKeyRemoval({ bucket: bucketName, bucketId: own.id }, status, context)).actions)
        await action.run(context);
    await backend.buckets.remove(own);
  };
  return [
    { subject: idOf(to), text: `deletes the empty bucket ${bucketName} that it made, and that bucket's key`, run },
  ];
}

/** The old owner's mark and the new one's. Undefined where buckets are not marked. */
type Marks = { old: string; next: string } | undefined;

async function findBucket(
  known: BucketStatus | undefined,
  marks: Marks,
  { buckets }: Backend,
): Promise<FoundBucket | undefined> {
  const byId = known?.bucketId ? await buckets.findById(known.bucketId) : undefined;
  return byId ?? (marks && buckets.findByMark(marks.old));
}

/** Either an earlier run has handed the bucket over, and paused the old Bucket, or there never was a bucket. */
function withoutBucket({ from }: Transfer, handover: HandoverContext): TransferEdits {
  const isHandedOver = from !== undefined && isPaused(from);
  const steps = isHandedOver && !from.status?.owned ? releasing(from, handover) : [];
  return { giving: [], releasing: steps, notes: [], hasBucket: isHandedOver };
}

function checkMayTake(to: Bucket, bucket: FoundBucket, bucketName: string, marks: Marks): void {
  const foreign = bucket.marks.find((mark) => mark !== marks?.old && mark !== marks?.next);
  if (foreign)
    throw new UserError(
      `bucket ${bucketName} bears the mark ${foreign}, which is neither owner's: check the names and --cluster-id`,
    );
  if (to.spec.naming === 'Exact' && to.spec.name !== bucketName)
    throw new UserError(`${idOf(to)} must name the bucket that it takes: make it again with name: ${bucketName}`);
}

/** `known`: the old Bucket's status, if it still owns the bucket. `place` says where the bucket is, and its new mark. */
function taking(
  transfer: Transfer,
  known: BucketStatus | undefined,
  place: BucketStatus,
  handover: HandoverContext,
): Edit[] {
  const { status = {} } = transfer.to as Bucket;
  const hasIt = status.bucketId === place.bucketId && status.serverId === place.serverId;
  if (hasIt && status.ownerMark === place.ownerMark && (status.owned ?? !known)) return [];
  return [
    giving(transfer, { ...(known ?? (hasIt ? status : {})), ...place }, `takes bucket ${place.bucketName}`, handover),
  ];
}

function marking(to: Bucket, bucket: FoundBucket, bucketName: string, marks: Marks, { buckets }: Backend): Edit[] {
  if (!marks || (bucket.marks.includes(marks.next) && !bucket.marks.includes(marks.old))) return [];
  const text = `marks bucket ${bucketName} as its own`;
  return [{ subject: idOf(to), text, run: () => buckets.replaceMark(bucket, marks.old, marks.next) }];
}

async function bucketSteps(transfer: Transfer, handover: HandoverContext): Promise<TransferEdits> {
  const [from, to] = [transfer.from as Bucket | undefined, transfer.to as Bucket];
  const { backend, serverId, clusterIds } = handover;
  const marks = clusterIds && {
    old: transfer.stem + clusterIds.from,
    next: ownerMark(namespaceOf(to), to.metadata.name, clusterIds.to),
  };
  const known = from?.status?.owned ? from.status : undefined;
  const bucket = await findBucket(known, marks, backend);
  if (!bucket) return withoutBucket(transfer, handover);
  const bucketName =
    known?.bucketName ?? bucket.names.find((name) => name === to.spec.name) ?? bucket.names[0] ?? bucket.id;
  checkMayTake(to, bucket, bucketName, marks);
  const notes: string[] = [];
  const steps = [
    ...(await discarding(to, bucket, handover)),
    ...taking(transfer, known, { serverId, bucketName, bucketId: bucket.id, ownerMark: marks?.next }, handover),
    ...(await secretSteps(transfer, handover, notes)),
    ...marking(to, bucket, bucketName, marks, backend),
  ];
  return { giving: steps, releasing: releasing(from, handover), notes, hasBucket: true };
}

export async function stepsOf(transfer: Transfer, handover: HandoverContext): Promise<TransferEdits> {
  const { from, to } = transfer;
  if (REFUSALS.includes(to.status?.reason ?? '') && from)
    throw new UserError(`${idOf(to)} is refused: ${to.status?.message}`);
  if (from?.status?.owned && from.status.serverId !== handover.serverId)
    throw new UserError(`${idOf(from)} is on another server than ${idOf(to)}, and a handover copies no data`);
  if (to.kind === 'Bucket') return bucketSteps(transfer, handover);

  const [had, has] = [from?.status, to.status] as (KeyStatus | undefined)[];
  if (!had?.owned) return { giving: [], releasing: releasing(from, handover), notes: [] };
  if (has?.owned && has.keyring !== had.keyring)
    return {
      giving: [],
      releasing: [],
      notes: [`${idOf(to)} has a key of its own. The old key ends when its resource is deleted`],
    };
  const notes: string[] = [];
  const steps = [
    ...(has?.owned ? [] : [giving(transfer, had, 'takes what the old resource has on the server', handover)]),
    ...(await secretSteps(transfer, handover, notes)),
  ];
  return { giving: steps, releasing: releasing(from, handover), notes };
}
