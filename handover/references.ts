import { isDeepStrictEqual as equal } from 'node:util';
import { teamRulesOf } from '../engine/kinds/reconcilers.ts';
import { permissionFor } from '../engine/tenancy/sharing.ts';
import type { Grant } from '../schemas/kinds/access-key/access-key.ts';
import { descriptorOf, withSpec, type Item } from '../schemas/kinds/items.ts';
import { defined } from '../schemas/values/json.ts';
import { storeKeyOf } from '../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import { idOf, keyOf, namespaceOf, objectKey, TENANT_LABEL, type KubeObject } from '../schemas/resource.ts';
import { UserError } from '../failures/user-error.ts';
import { merge, type Edit } from './edits.ts';
import type { Subject, Transfer } from './subjects.ts';
import type { HandoverContext } from './transfer.ts';
import { sharedAccess } from '../engine/kinds/access-key/consent.ts';

// Resources that refer to what is handed over: by their storeRef, or by a grant.

function referenceFrom(item: Item, target: KubeObject): { name: string; namespace?: string } {
  const { name, namespace } = target.metadata;
  return defined({ name, namespace: namespace === namespaceOf(item) ? undefined : namespace });
}

async function checkMove(
  item: Item,
  store: ObjectStore,
  namespaces: KubeObject[],
  { backend, serverId }: HandoverContext,
): Promise<void> {
  const refuse = (why: string): UserError =>
    new UserError(`${idOf(item)} cannot move to ObjectStore ${keyOf(store)}: ${why}`);
  const storeRef = referenceFrom(item, store);
  if (storeRef.namespace && !descriptorOf(item).isForTeams) throw refuse("its kind lives in its store's namespace");
  const { owned, serverId: itsServer, reason } = item.status ?? {};
  const bucketId = item.kind === 'Bucket' ? item.status?.bucketId : undefined;
  if (owned && (itsServer !== serverId || (bucketId && !(await backend.buckets.findById(bucketId)))))
    throw refuse('that leads to another server, and a handover copies no data');
  const namespace = namespaces.find(({ metadata }) => metadata.name === namespaceOf(item));
  const permission = permissionFor(store, namespaceOf(item), namespace);
  const refusal = teamRulesOf(item).exceeds(withSpec(item, { storeRef }), permission, store.spec.sharing);
  // A resource that the new store refuses would lose its keys, unless the old store refuses it already.
  if (refusal && reason !== 'NotShared') throw refuse(refusal.toVerdict([]).message);
}

export async function movingSteps(
  { store, moves }: Subject,
  namespaces: KubeObject[],
  handover: HandoverContext,
): Promise<Edit[]> {
  const { client } = handover.cluster;
  const steps: Edit[] = [];
  for (const item of moves) {
    await checkMove(item, store, namespaces, handover);
    const storeRef = { namespace: null, ...referenceFrom(item, store) };
    const run = async (): Promise<void> => {
      await merge(client, item, { status: { nextStoreRef: storeRef } }, '/status');
      await merge(client, item, { spec: { storeRef } });
    };
    steps.push({ subject: idOf(item), text: `gets storeRef ${keyOf(store)}: change that in Git too`, run });
  }
  return steps;
}

/** Points grants at the new Bucket. `notes` gets a line for each grant that will be lost. */
export function regrantingSteps(
  { store, transfers, moves }: Subject,
  items: Item[],
  { cluster }: HandoverContext,
  notes: string[],
): Edit[] {
  const successors = new Map(
    transfers.flatMap(({ from, to }: Transfer) =>
      from?.kind === 'Bucket' && to.kind === 'Bucket' ? [[keyOf(from), to] as const] : [],
    ),
  );
  const keys = items
    .filter((item) => item.kind === 'AccessKey')
    .filter((key) => !transfers.some(({ from }) => from === key));
  return keys.flatMap((key): Edit[] => {
    const regranted = (grant: Grant): Grant => {
      const successor =
        grant.bucketRef &&
        successors.get(objectKey(grant.bucketRef.namespace ?? namespaceOf(key), grant.bucketRef.name));
      if (!successor) return grant;
      const isOnStore = storeKeyOf(key) === keyOf(store) || moves.includes(key);
      const consents =
        namespaceOf(successor) === namespaceOf(key) ||
        sharedAccess(successor, namespaceOf(key), grant.access).includes(grant.access);
      if (!isOnStore || !consents)
        notes.push(
          `${idOf(key)} will lose its grant, or part of it, since ${idOf(successor)} does not share ${grant.access} access with it on its store`,
        );
      // Apps and templates know the bucket by the name that the grant had for it.
      const as = grant.as ?? grant.bucketRef?.name;
      return { ...grant, bucketRef: referenceFrom(key, successor), ...(as !== successor.metadata.name && { as }) };
    };
    const grants = key.spec.grants?.map(regranted);
    if (equal(grants, key.spec.grants)) return [];
    if (key.metadata.labels?.[TENANT_LABEL])
      throw new UserError(
        `${idOf(key)} has a grant on the old Bucket: in its Tenant, name the bucket with "bucket" in place of "bucketRef"`,
      );
    const text =
      'has its grants name the new Bucket, under the old name in "as" if that differs: change that in Git too';
    return [{ subject: idOf(key), text, run: () => merge(cluster.client, key, { spec: { grants } }) }];
  });
}
