import { SERVER_KINDS } from '../../backends/connect.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';

const originOf = ({ spec }: ObjectStore): string => URL.parse(spec.endpoint)?.origin ?? spec.endpoint;

/** Undefined until its present address has been checked, and on a kind of server that has no id of its own. */
function idOf({ metadata, spec, status }: ObjectStore): string | undefined {
  const isCurrent = status?.observedGeneration === metadata.generation;
  return isCurrent && !SERVER_KINDS[spec.backend]?.capabilities.hasRandomBucketIds ? status?.serverId : undefined;
}

/** Mostly the same for stores that lead to one server, and never for those that do not. */
export const serverKeyOf = (store: ObjectStore): string => idOf(store) ?? `at ${originOf(store)}`;

/** Whether a name means the same user, policy or bucket through both stores. */
export function leadToOneServer(a: ObjectStore | undefined, b: ObjectStore | undefined): boolean {
  if (!a || !b) return false;
  if (keyOf(a) === keyOf(b)) return true;
  const [account, other] = [a.status?.account, b.status?.account];
  if (account !== undefined && other !== undefined && account !== other) return false;
  return originOf(a) === originOf(b) || serverKeyOf(a) === serverKeyOf(b);
}

/** Also for servers that cannot be told apart by their id. */
export function mayLeadToOneServer(a: ObjectStore | undefined, b: ObjectStore | undefined): boolean {
  return leadToOneServer(a, b) || (a?.status?.serverId !== undefined && a.status.serverId === b?.status?.serverId);
}
