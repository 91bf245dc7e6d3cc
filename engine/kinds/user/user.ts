import equal from 'fast-deep-equal';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import type { Phase } from '../../../schemas/status.ts';
import { secretNameOf, type UserSpec, type UserStatus } from '../../../schemas/user.ts';
import type { Keys, UserFacts } from '../../../backends/backend.ts';
import { permanent, transient, type Failure } from '../../../failures/failure.ts';
import { identitiesOf } from '../policy/policy.ts';
import { alreadyExists, refuse, type Action, type Context, type Reconciler } from '../../reconciler.ts';

interface Desired {
  keys: Keys;
  policies: string[] | undefined;
  adopt: boolean;
}

interface Observed {
  user: UserFacts | undefined;
  keyWorks: boolean;
  /** The wanted policies that cannot be attached, and why. */
  unavailable: [name: string, state: Phase | 'Missing'][];
}

const SECRET_FIELD = ['spec', 'credsSecret'];
const POLICIES = 'policies';

function whatIsWrong({ accessKey, secretKey }: Keys): string | undefined {
  // It travels in the Authorization header, between "=" and "/".
  if (!/^[!-~]{3,128}$/.test(accessKey) || /[,=/\\]|^\./.test(accessKey)) {
    return 'accesskey must be 3 to 128 ASCII characters, with no space, comma, "=" or slash, and no dot at the start';
  }
  if (accessKey.startsWith(RESERVED_NAME_PREFIX))
    return `access keys that start with "${RESERVED_NAME_PREFIX}" are reserved: choose another`;
  return Buffer.byteLength(secretKey) < 8 ? 'secretkey must have at least 8 characters' : undefined;
}

function policyObstacle(unavailable: Observed['unavailable']): Failure | undefined {
  const missing = unavailable.filter(([, state]) => state === 'Missing').map(([name]) => name);
  const [first] = unavailable;
  if (missing.length > 0) {
    return permanent(
      'PolicyNotFound',
      `policy ${missing.join(', ')} is neither declared nor on the server: declare it, or correct the name`,
      ['spec', 'policies'],
    );
  }
  return first && transient('WaitingForPolicy', `waiting for policy ${first[0]}, which is ${first[1]}`);
}

async function unavailablePolicies(
  wanted: string[],
  attached: string[],
  context: Context,
): Promise<Observed['unavailable']> {
  const unavailable: Observed['unavailable'] = [];
  for (const name of wanted) {
    const declared = context.declared('Policy', name);
    // A failed edit leaves the policy as it was, which is no reason to disturb those who have it.
    if (declared === 'Pending' || (declared === 'Failed' && !attached.includes(name)))
      unavailable.push([name, declared]);
    else if (!declared && !context.backend.capabilities.builtInPolicies.includes(name)) {
      if (!(await identitiesOf(context.backend, 'users').readPolicy(name))) unavailable.push([name, 'Missing']);
    }
  }
  return unavailable;
}

async function removeKey(accessKey: string, { backend }: Context): Promise<void> {
  const identities = identitiesOf(backend, 'users');
  if (accessKey !== (await backend.rootAccessKey()) && (await identities.readUser(accessKey)))
    await identities.removeUser(accessKey);
}

export const userReconciler: Reconciler<UserSpec, UserStatus, Desired, Observed> = {
  async resolve({ spec }, { backend, inputs, stateless }) {
    identitiesOf(backend, 'users');
    const name = secretNameOf(spec);
    const keys = inputs.keyPair(
      await inputs.read('Secret', name, SECRET_FIELD),
      { ...spec.credsSecret, name },
      SECRET_FIELD,
    );
    const problem = whatIsWrong(keys);
    if (problem) throw permanent('InvalidSecret', `in Secret ${name}, ${problem}`, SECRET_FIELD);
    if (keys.accessKey === (await backend.rootAccessKey())) {
      throw permanent(
        'Protected',
        `Secret ${name} holds the server's root access key: give the user a key of its own`,
        SECRET_FIELD,
      );
    }
    return {
      keys,
      policies: spec.policies && [...new Set(spec.policies)].sort(),
      adopt: Boolean(spec.adopt || stateless),
    };
  },

  claim: ({ keys }) => ({ name: keys.accessKey }),
  namesOf: ({ status }) => status?.accessKeyIds ?? [],

  async observe({ keys, policies = [] }, _status, context) {
    const identities = identitiesOf(context.backend, 'users');
    const user = await identities.readUser(keys.accessKey);
    const keyWorks = user?.enabled === true && (await identities.keyWorks(keys));
    return { user, keyWorks, unavailable: await unavailablePolicies(policies, user?.policies ?? [], context) };
  },

  plan({ keys, policies, adopt }, { user, keyWorks, unavailable }, status) {
    const { accessKey } = keys;
    const known = status.accessKeyIds ?? [];
    if (user && !keyWorks && !known.includes(accessKey) && !adopt) {
      return refuse(alreadyExists(`user ${accessKey}`, user.enabled ? 'with another secret key' : 'disabled'));
    }
    const obstacle = policyObstacle(unavailable);
    if (obstacle && !user) return refuse(obstacle);

    const actions: Action<UserStatus>[] = [];
    if (!keyWorks) {
      const run = ({ backend }: Context): Promise<void> => identitiesOf(backend, 'users').writeUser(keys);
      if (user)
        actions.push({ verb: 'update', field: user.enabled ? 'secret key' : 'secret key, and enable the user', run });
      else actions.push({ verb: 'create', field: 'user', after: accessKey, run });
    }
    const before = user?.policies ?? [];
    const wanted = policies ?? (status.managed?.includes(POLICIES) ? [] : before);
    // While one policy is missing, the others are still taken away, but none is added.
    const after = obstacle ? wanted.filter((name) => before.includes(name)) : wanted;
    if (!equal(before, after)) {
      const run = ({ backend }: Context): Promise<void> =>
        identitiesOf(backend, 'users').attachPolicies(accessKey, after);
      actions.push({ verb: 'update', field: POLICIES, before, after, manages: [POLICIES], run });
    }
    const ours = { owned: true, accessKeyIds: [accessKey, ...known.filter((key) => key !== accessKey)] };
    if (actions.length > 0) return { actions, intent: ours, obstacle };

    // The old key goes only once the new one can do its work.
    const replaced = obstacle ? [] : ours.accessKeyIds.slice(1);
    const retire = replaced.map((old, index): Action<UserStatus> => ({
      verb: 'delete',
      field: `access key ${old}`,
      record: { accessKeyIds: [accessKey, ...replaced.slice(index + 1)] },
      run: (context) => removeKey(old, context),
    }));
    return { actions: retire, facts: { ...ours, managed: policies ? [POLICIES] : undefined }, obstacle };
  },

  toRemove: ({ spec, status }) =>
    spec.deletionPolicy === 'Delete' ? `user ${status?.accessKeyIds?.join(', ') ?? spec.name}` : undefined,

  async remove({ status }, context) {
    for (const accessKey of status?.accessKeyIds ?? []) await removeKey(accessKey, context);
  },
};
