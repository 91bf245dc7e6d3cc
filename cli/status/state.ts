import { REASONS, type Reason } from '../../schemas/reasons/reasons.ts';
import { namespaceOf, PAUSED_ANNOTATION, type KubeObject } from '../../schemas/resource.ts';
import type { Cause, ItemStatus, Phase } from '../../schemas/status.ts';
import { isItem } from '../../schemas/kinds/items.ts';
import { isInStoreNamespace } from '../../schemas/kinds/definitions.ts';
import { platformFix } from '../../schemas/reasons/platform-fixes.ts';
import { isObject } from '../../schemas/values/json.ts';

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

function toCreate(object: KubeObject, { reason, cause }: ItemStatus): string | undefined {
  const where = `${cause?.missing} -n ${namespaceOf(object)}`;
  if (!cause?.missing) return undefined;
  if (reason === 'SecretNotFound') return `Create it: kubectl create secret generic ${where} --from-literal=...`;
  return reason === 'ConfigMapNotFound' ? `Create it: kubectl create configmap ${where} --from-file=...` : undefined;
}

function toUnpause(object: KubeObject): string | undefined {
  const { name, annotations = {} } = object.metadata;
  const pausedFor = annotations['tenantry.dev/paused-for'];
  if (pausedFor) return `Finish what paused it: tenantry ${pausedFor} --yes`;
  const resource = `${object.kind.toLowerCase()}.tenantry.dev/${name} -n ${namespaceOf(object)}`;
  return annotations[PAUSED_ANNOTATION] ? `To go on: kubectl annotate ${resource} ${PAUSED_ANNOTATION}-` : undefined;
}

function toCorrect({ spec }: KubeObject, { path, part = '' }: Cause = {}): string | undefined {
  const field = path ?? (isObject(spec) && Object.hasOwn(spec, part) && `its ${part}`);
  return field ? `Correct or remove ${field}: the server will not take it as it is.` : undefined;
}

/** From the status's cause where that says more, and otherwise from its reason. */
function fixFor(object: KubeObject, status: ItemStatus): string | undefined {
  const { reason = '', cause } = status;
  const forTeam = isItem(object) && !isInStoreNamespace(object) && platformFix(reason, cause);
  if (forTeam) return `${forTeam}.`;
  if (reason === 'Paused') return toUnpause(object) ?? REASONS[reason][1];
  if (reason === 'Rejected') return toCorrect(object, cause) ?? REASONS[reason][1];
  return toCreate(object, status) ?? (Object.hasOwn(REASONS, reason) ? REASONS[reason as Reason][1] : undefined);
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
  const status = (object.status ?? {}) as ItemStatus;
  const { phase, reason = '', message = '', observedGeneration } = status;
  if (!phase || observedGeneration !== metadata.generation) return { ...identity, ...NOT_SEEN };
  return reason === 'Reconciled'
    ? { ...identity, phase, reason }
    : { ...identity, phase, reason, message, fix: fixFor(object, status) };
}
