import { REASONS, type Reason } from '../../schemas/reasons/reasons.ts';
import { namespaceOf, type KubeObject } from '../../schemas/resource.ts';
import type { ItemStatus, Phase } from '../../schemas/status.ts';
import { isItem } from '../../functions/compose/children.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { isInStoreNamespace } from '../../schemas/kinds/definitions.ts';
import { platformFix } from '../../schemas/reasons/platform-fixes.ts';

/** One resource, as `status` tells of it. */
export interface ResourceState {
  kind: string;
  namespace: string;
  name: string;
  phase: Phase;
  reason: string;
  message?: string;
  fix?: string;
  /** Of an AccessKey whose pods get short-lived keys. */
  serviceAccounts?: string[];
  /** The resource whose trouble is this one's, as `<kind> <namespace>/<name>`. */
  heldUpBy?: string;
}

const NOT_SEEN = {
  phase: 'Pending' as const,
  reason: 'Progressing',
  message: 'the newest spec has not been seen yet',
  fix: 'If this lasts, the worker is down or does not watch this namespace: read its log.',
};

/** Where the resource says more than its reason does. */
function fixFor(object: KubeObject, reason: string, message: string): string | undefined {
  const namespace = namespaceOf(object);
  const [, missing] = /(?:Secret|ConfigMap) (\S+) does not exist/.exec(message) ?? [];
  const [, field] = /^(spec\.[^\s:]+):/.exec(message) ?? [];
  const resource = `${object.kind.toLowerCase()}.tenantry.dev/${object.metadata.name}`;
  const isOfTeam = isItem(object) && object.kind !== 'Tenant' && !isInStoreNamespace(object as Item);
  const forTeam = isOfTeam && platformFix(reason, message);
  if (forTeam) return `${forTeam}.`;
  const pausedFor = object.metadata.annotations?.['tenantry.dev/paused-for'];
  if (missing && reason === 'SecretNotFound')
    return `Create it: kubectl create secret generic ${missing} -n ${namespace} --from-literal=...`;
  if (missing && reason === 'ConfigMapNotFound')
    return `Create it: kubectl create configmap ${missing} -n ${namespace} --from-file=...`;
  if (reason === 'Paused' && pausedFor) return `Finish what paused it: tenantry ${pausedFor} --yes`;
  if (reason === 'Paused' && object.metadata.annotations?.['tenantry.dev/paused'])
    return `To go on: kubectl annotate ${resource} -n ${namespace} tenantry.dev/paused-`;
  const [, refused] = /^(?:\w+: )?(?:write|remove) (?:bucket )?([\w -]+):/.exec(message) ?? [];
  if (reason === 'Rejected' && (field ?? refused))
    return `Correct or remove ${field ?? `its ${refused}`}: the server will not take it as it is.`;
  return Object.hasOwn(REASONS, reason) ? REASONS[reason as Reason][1] : undefined;
}

export function stateOf(object: KubeObject): ResourceState {
  const { kind, metadata } = object;
  const { serviceAccounts } = (object.spec ?? {}) as Pick<ResourceState, 'serviceAccounts'>;
  const identity = {
    kind,
    namespace: namespaceOf(object),
    name: metadata.name,
    ...(serviceAccounts && { serviceAccounts }),
  };
  const { phase, reason = '', message = '', observedGeneration } = (object.status ?? {}) as ItemStatus;
  if (!phase || observedGeneration !== metadata.generation) return { ...identity, ...NOT_SEEN };
  return reason === 'Reconciled'
    ? { ...identity, phase, reason }
    : { ...identity, phase, reason, message, fix: fixFor(object, reason, message) };
}
