import { demand } from '../../../../backends/contract/capabilities.ts';
import {
  anonymousLevelOf,
  anonymousPolicy,
  bearsOurLabel,
  isAnonymousLevel,
  type AnonymousLevel,
} from '../../../../s3-documents/anonymous.ts';
import { allowsAnyone, withoutAnonymous } from '../../../../access/principals.ts';
import { canonicalPolicy, portablePolicy, onlyDenials } from '../../../../s3-documents/policy.ts';
import type { JsonObject } from '../../../../schemas/values/json.ts';
import type { BucketSetting, Restriction, SettingState } from './setting.ts';
import { notShared } from '../../../tenancy/sharing.ts';

type Declared = JsonObject | AnonymousLevel | 'Private';

function wanted({
  bucket,
  declared,
  actual,
  managed,
  permission,
  isReclaimed,
}: SettingState<JsonObject, Declared>): JsonObject | undefined {
  if (declared === 'Private') return undefined;
  if (declared) return typeof declared === 'string' ? anonymousPolicy(declared, bucket) : declared;
  if (managed.length > 0 || !actual) return undefined;
  // An earlier Bucket of this name may have opened the bucket. This Bucket has not asked for that, so it is closed.
  const isLeftOver = permission !== 'own' || (isReclaimed && bearsOurLabel(actual));
  return isLeftOver && anonymousLevelOf(actual, bucket) ? undefined : actual;
}

function fallback(state: SettingState<JsonObject, Declared>): JsonObject | undefined {
  const { bucket, declared, isUnreadable, actual, managed } = state;
  const level = actual && anonymousLevelOf(actual, bucket);
  // A failed edit leaves a policy of the user's own as it was. An anonymous level that it was to replace has left the spec.
  if (isUnreadable || typeof declared === 'object') return level && managed.length > 0 ? undefined : actual;
  if (!declared || level === 'Public') return wanted(state);
  return level && (declared === level || declared === 'Public') ? actual : undefined;
}

const forTeams: Restriction<JsonObject> = {
  access: 'anonymous access to',
  refusal({ policy: own, anonymous = 'Private' }, { allow = [], allowAnonymous }) {
    if (own && !allow.includes('policy'))
      return { field: 'policy', why: 'does not have policy in sharing.allow: remove it' };
    if (anonymous === 'Private' || allowAnonymous) return undefined;
    return { field: 'anonymous', why: 'does not set sharing.allowAnonymous: use Private' };
  },
  allowed(value, { allow = [], allowAnonymous }, origin) {
    const signed = allowAnonymous ? value : withoutAnonymous(value);
    const isLevel = allowAnonymous && signed && isAnonymousLevel(signed);
    // What it denies stays, since taking that away would give access.
    return origin === 'team' && !allow.includes('policy') && !isLevel ? onlyDenials(signed) : signed;
  },
};

export const policy: BucketSetting<JsonObject, Declared> = {
  name: 'policy',
  fields: ['policy', 'anonymous'],
  forTeams,
  async fromSpec(spec, { inputs, permission }) {
    const written = spec.policy && (await inputs.policy(spec.policy, ['spec', 'policy']));
    if (permission === 'shared' && allowsAnyone(written))
      throw notShared(
        'policy',
        'it allows unsigned requests, and the store does not set sharing.allowAnonymous: name its principals',
      );
    return written ?? spec.anonymous;
  },
  toSpec(value, bucket) {
    // Private is said outright, so that a plan notices when someone opens the bucket by hand.
    const anonymous = value ? anonymousLevelOf(value, bucket) : 'Private';
    return value && !anonymous ? { policy: { inline: portablePolicy(value) } } : { anonymous };
  },
  check(declared, capabilities) {
    if (typeof declared === 'object') demand(capabilities, 'bucket policies', ['spec', 'policy']);
    else if (declared !== 'Private') demand(capabilities, 'anonymous access', ['spec', 'anonymous']);
  },
  show: (value, bucket) => (value ? (anonymousLevelOf(value, bucket) ?? canonicalPolicy(value)) : 'Private'),
  labelOf: (shown) => (typeof shown === 'string' ? 'anonymous' : 'policy'),
  isWatched: (permission, isReclaimed) => permission !== 'own' || isReclaimed,
  desiredValue: (state) => ({ value: wanted(state) }),
  fallback,
  protects: (before, after) => before !== undefined || !allowsAnyone(after),
  risk: (_before, after) =>
    allowsAnyone(after) ? 'the bucket becomes public: anyone can use it without a key' : undefined,
};
