import { asAuthorMeans, demand } from '../../../backends/contract/capabilities.ts';
import { permanent, together } from '../../../failures/failure.ts';
import { generatedSecretOf, type AccessKey, type AccessKeySpec } from '../../../schemas/kinds/access-key/access-key.ts';
import type { KeyStatus } from '../../../schemas/keys/keys.ts';
import { isPaused, keyOf, namespaceOf } from '../../../schemas/resource.ts';
import { scheduleOf, type GeneratedSecret } from '../../keys/desired.ts';
import { planKeys, withoutIdleBacking, withUnlisted } from '../../keys/plan.ts';
import { planKeyRemoval } from '../../keys/removal.ts';
import type { Reconciler } from '../../loop/reconciler.ts';
import type { Context } from '../../loop/context.ts';
import type { Plan } from '../../loop/action.ts';
import { closedField, openAmong, type FieldAccess } from '../../tenancy/sharing.ts';
import { DISABLED, managesSwitch } from '../../keys/switch.ts';
import { broughtKeys, existingKey } from '../user/keys.ts';
import { planBrought } from './brought.ts';
import { surveyKeys } from './survey.ts';
import { keyAccounting } from './accounting.ts';
import { secretMetadataIn } from '../../../schemas/keys/secret-metadata.ts';
import { ownerOf, recordedOwnerOf } from './owner.ts';
import { observeAccessKey, type DesiredAccessKey, type ObservedAccessKey } from './observe.ts';
import { noKeys } from '../../keys/keyrings.ts';
import { commonKeyringOf } from './keyring-names.ts';
import { commonKeyringFor, planLeaving } from './common-keyring.ts';
import { asList } from '../../../schemas/values/json.ts';
import { INDEX_TERMS } from '../../relations/index-terms.ts';
import { distinctSorted } from '../../../schemas/values/lists.ts';

const FIELDS: FieldAccess<AccessKeySpec> = {
  name: 'open',
  storeRef: 'open',
  grants: 'open',
  secret: 'open',
  rotation: 'open',
  serviceAccounts: 'open',
  tokenExchange: 'open',
  disabled: 'open',
  credsSecret: 'closed',
  accessKey: 'closed',
  policy: 'closed',
  user: 'closed',
  adopt: 'closed',
};

function secretOf(item: AccessKey): GeneratedSecret | undefined {
  const name = generatedSecretOf(item);
  const { secret = {} } = item.spec;
  if (name === undefined) return undefined;
  return { name, template: secret.template, metadata: secretMetadataIn(secret), field: 'secret' };
}

async function resolveKey(item: AccessKey, context: Context): Promise<DesiredAccessKey> {
  const { spec } = item;
  const { backend, mode } = context;
  if (!backend.keyring) throw noKeys();
  if (spec.serviceAccounts) demand(backend.capabilities, 'short-lived keys', ['spec', 'serviceAccounts']);
  if (spec.user) demand(backend.capabilities, 'service accounts', ['spec', 'user']);
  const secret = secretOf(item);
  const brought = spec.credsSecret
    ? await broughtKeys(spec.credsSecret, context)
    : await existingKey(spec.accessKey, context);
  if (brought && context.neighbours.declared('User', brought.accessKey))
    throw permanent('NameConflict', `${brought.accessKey} is already claimed by a User: declare it in one of the two`);
  const key = {
    ...(await ownerOf(item, context)),
    secret,
    schedule: scheduleOf(item, spec.rotation),
    brought,
    adopt: Boolean(spec.adopt || mode.adopts),
    disabled: spec.disabled,
  };
  const document = spec.policy && (await context.inputs.policy(spec.policy, ['spec', 'policy']));
  const policy = document && asAuthorMeans(document, context.backend.capabilities);
  const namespace = namespaceOf(item);
  const serviceAccounts = spec.serviceAccounts && distinctSorted(spec.serviceAccounts);
  const exchange = serviceAccounts && {
    namespace,
    name: item.metadata.name,
    keyring: key.owner.name,
    serviceAccounts,
    tokenExchange: spec.tokenExchange,
  };
  const common = key.owner.name === commonKeyringOf(keyOf(item)) ? commonKeyringFor(item, context) : undefined;
  return { key, common, namespace, written: spec.grants, user: spec.user, exchange, policy };
}

function planKey(
  { key: { owner }, common }: DesiredAccessKey,
  observed: ObservedAccessKey,
  status: KeyStatus,
): Plan<KeyStatus> {
  const { key, keys, restored, sharedBuckets, obstacle, advisory } = observed;
  if (common && (observed.sharesKeyring || status.keyring === common.own))
    return planLeaving(common, key, keys, status);
  const plan = key.brought
    ? withUnlisted(withoutIdleBacking(planBrought(key, key.brought, keys, status), key, keys), keys)
    : planKeys(key, keys, status);
  const isEnabled =
    (keys.current ?? keys.others.find(({ backing, replacedAt }) => backing && !replacedAt))?.found.enabled ?? true;
  const managed = managesSwitch(key.disabled, isEnabled, status) ? [DISABLED] : undefined;
  const hasKeys = status.owned ?? plan.actions.length > 0;
  const facts = {
    ...(keys.current && key.secret && { owned: true }),
    ...plan.facts,
    managed,
    restored,
    sharedBuckets: hasKeys ? sharedBuckets : undefined,
    keyring: hasKeys ? owner.name : undefined,
  };
  return { ...plan, facts, obstacle: together([plan.obstacle, obstacle]), advisory: plan.advisory ?? advisory };
}

export const accessKeyReconciler: Reconciler<AccessKey, KeyStatus, DesiredAccessKey, ObservedAccessKey> = {
  forTeams: {
    exceeds: (item, permission) => closedField(item, permission, openAmong(FIELDS)),
    demands: (_item, { accessKeys }) => [{ name: 'accessKeys', amount: 1, most: accessKeys, isSummed: true }],
  },

  accounting: keyAccounting,
  resolve: resolveKey,

  async resolveClosing(item, context) {
    const { grants, user, disabled, rotation, policy } = item.spec;
    if (!context.backend.keyring) return undefined;
    // Without knowing whose the keyring is, nothing on it may be ended.
    const owner = (await ownerOf(item, context).catch(() => undefined))?.owner;
    if (!owner) return undefined;
    const namespace = namespaceOf(item);
    if (context.permission === 'none') return { key: { owner }, namespace, written: [], user: undefined };
    const asked = isPaused(item) ? {} : { disabled, schedule: scheduleOf(item, rotation) };
    return {
      key: { owner, secret: secretOf(item), onlyNarrows: true, ...asked },
      namespace,
      written: grants ?? (user && context.permission === 'own' ? undefined : []),
      user: undefined,
      policy: policy && 'unread',
    };
  },

  observe: observeAccessKey,
  plan: planKey,
  survey: surveyKeys,

  ownership: {
    claim: ({ key }) => ({ name: key.brought?.accessKey ?? key.owner.name }),
    namesOf: ({ status }) => status?.keys?.filter(({ brought }) => brought).map(({ accessKeyId }) => accessKeyId) ?? [],
    keysIn: ({ keys = [] }) => keys.map(({ accessKeyId }) => accessKeyId),
    portable: ({ connectionSecret, keyring, backingSecret }) => ({ connectionSecret, keyring, backingSecret }),
    indexTerms: ({ status }) => asList(status?.keyring).map(INDEX_TERMS.keyring),
  },

  removal: {
    toRemove: () => 'its key',
    plan: (item, context) => planKeyRemoval(recordedOwnerOf(item, context), item.status ?? {}, context),
  },
};
