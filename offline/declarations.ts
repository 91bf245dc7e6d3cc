import { isDeepStrictEqual as equal } from 'node:util';
import { SERVER_KINDS } from '../backends/connect.ts';
import type { Inputs } from '../engine/loop/inputs.ts';
import { titleOfMissing } from '../failures/failure.ts';
import { UserError } from '../failures/user-error.ts';
import type { ClusterOptions } from '../kube/live.ts';
import type { Item } from '../schemas/kinds/items.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../schemas/resource.ts';
import { printable } from '../text/terminal.ts';
import { inputIn, inputsFrom } from './forecast/present.ts';
import { itemsIn, revisionOf, storesIn } from './forecast/revision.ts';
import { readManifests } from './manifests/manifests.ts';
import { withPortForwardAdvice } from './servers.ts';

/** What is declared: in some files, or in a cluster. */
export interface Declarations {
  stores: ObjectStore[];
  items: Item[];
  inputsIn(namespace: string | undefined): Inputs;
  isOfCluster: boolean;
}

async function declaredInFiles(paths: string[], namespace: string): Promise<Declarations> {
  const objects = revisionOf(await readManifests(paths, namespace), {});
  const inputsIn = inputsFrom((...which) => Promise.resolve(inputIn(objects, ...which)));
  return { stores: storesIn(objects), items: itemsIn(objects), inputsIn, isOfCluster: false };
}

async function declaredInCluster(options: ClusterOptions): Promise<Declarations> {
  // The Kubernetes client takes most of a second to load.
  const cluster = new (await import('../kube/live.ts')).LiveCluster(options);
  const { stores, items } = await cluster.resources();
  return { stores, items, inputsIn: inputsFrom((...which) => cluster.input(...which)), isOfCluster: true };
}

export type DeclarationOptions = ClusterOptions & { cluster?: boolean; namespace: string };

export function readDeclarations(paths: string[], options: DeclarationOptions): Promise<Declarations> {
  if (Boolean(options.cluster) === paths.length > 0)
    throw new UserError('pass either the files that declare the server, or --cluster');
  return options.cluster ? declaredInCluster(options) : declaredInFiles(paths, options.namespace);
}

/** Why a store could not be used, with the fix and with no secret. */
export function whyStoreFailed(error: unknown, { isOfCluster }: Declarations, inputs: Inputs): string {
  const failure = withPortForwardAdvice(error);
  const { missing } = failure.details;
  return missing && !isOfCluster
    ? `${titleOfMissing(missing)} is not in the files: add it, or pass --cluster`
    : failure.toVerdict(inputs.secrets).message;
}

/** Whether two stores lead to one server. Every Garage has the same id, so there the address must do. */
export function isSameServer(a: ObjectStore, b: ObjectStore): boolean {
  const addressOf = ({ spec }: ObjectStore): string => new URL(spec.adminEndpoint ?? spec.endpoint).origin;
  const hasSameId =
    !a.spec.adminEndpoint && a.status?.serverId !== undefined && a.status.serverId === b.status?.serverId;
  return hasSameId || addressOf(a) === addressOf(b);
}

/** Many accounts share a plain S3 endpoint, and each key sees only its own. */
export function showsTheSame(a: ObjectStore, b: ObjectStore): boolean {
  const accountOf = ({ metadata, spec }: ObjectStore): unknown =>
    SERVER_KINDS[spec.backend].capabilities.isGeneric && [metadata.namespace, spec.credsSecret, spec.iamEndpoint];
  return isSameServer(a, b) && equal(accountOf(a), accountOf(b));
}

/** Whether `text` is the store's name, with or without its namespace. */
export const namesStore = (text: string, storeKey: string): boolean =>
  [storeKey, storeKey.split('/')[1]].includes(text);

/** One store for each server, among those that `--store` names. */
export function distinctStores({ stores, isOfCluster }: Declarations, wanted: string | undefined): ObjectStore[] {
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
  return named
    .toSorted((a, b) => isReady(b) - isReady(a))
    .filter((store, index, all) => all.findIndex((other) => showsTheSame(store, other)) === index);
}
