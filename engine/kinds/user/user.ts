import type { Keys } from '../../../backends/backend.ts';
import { permanent } from '../../../failures/failure.ts';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import { secretNameOf, type UserSpec, type UserStatus } from '../../../schemas/user.ts';
import type { Inputs } from '../../inputs.ts';
import type { Context, Reconciler } from '../../reconciler.ts';
import { theirs } from '../../survey.ts';
import { identitiesOf } from '../policy/policy.ts';
import { planUser, type DesiredUser, type ObservedUser } from './plan.ts';
import { POLICIES, unavailablePolicies } from './policies.ts';
import { planDeletion, readFormerUsers } from './retirement.ts';

const SECRET_FIELD = ['spec', 'credsSecret'];

function whatIsWrong({ accessKey, secretKey }: Keys): string | undefined {
  // It travels in the Authorization header, between "=" and "/".
  if (!/^[!-~]{3,128}$/.test(accessKey) || /[,=/\\]|^\./.test(accessKey)) {
    return 'accesskey must be 3 to 128 ASCII characters, with no space, comma, "=" or slash, and no dot at the start';
  }
  if (accessKey.startsWith(RESERVED_NAME_PREFIX))
    return `access keys that start with "${RESERVED_NAME_PREFIX}" are reserved: choose another`;
  return Buffer.byteLength(secretKey) < 8 ? 'secretkey must have at least 8 characters' : undefined;
}

async function keysOf(spec: UserSpec, inputs: Inputs): Promise<Keys> {
  const name = secretNameOf(spec);
  const keys = inputs.keyPair(
    await inputs.read('Secret', name, SECRET_FIELD),
    { ...spec.credsSecret, name },
    SECRET_FIELD,
  );
  const problem = whatIsWrong(keys);
  if (problem) throw permanent('InvalidSecret', `in Secret ${name}, ${problem}`, SECRET_FIELD);
  return keys;
}

async function withoutHeirs(accessKeys: string[], context: Context): Promise<string[]> {
  const ours: string[] = [];
  for (const accessKey of accessKeys) if (!(await context.hasHeir?.(accessKey))) ours.push(accessKey);
  return ours;
}

export const userReconciler: Reconciler<UserSpec, UserStatus, DesiredUser, ObservedUser> = {
  async resolve({ spec }, { backend, inputs, mode }) {
    identitiesOf(backend, 'users');
    const keys = await keysOf(spec, inputs);
    if (keys.accessKey === (await backend.rootAccessKey())) {
      throw permanent(
        'Protected',
        `Secret ${secretNameOf(spec)} holds the server's root access key: give the user a key of its own`,
        SECRET_FIELD,
      );
    }
    return {
      keys,
      policies: spec.policies && [...new Set(spec.policies)].sort(),
      adopt: Boolean(spec.adopt) || mode.adoptsByName,
    };
  },

  resolveClosing({ spec: { policies }, status }) {
    const hasPoliciesToKeep = status?.accessKeyIds && (policies ?? status.managed?.includes(POLICIES));
    return Promise.resolve(hasPoliciesToKeep ? { keys: undefined, policies, adopt: false } : undefined);
  },

  claim: ({ keys }, { accessKeyIds }) => ({ name: keys?.accessKey ?? accessKeyIds?.[0] ?? '' }),
  namesOf: ({ status }) => status?.accessKeyIds ?? [],
  wantedName: async ({ spec }, inputs) => (await keysOf(spec, inputs)).accessKey,

  inherit: (earlier, ours) => ({
    ...ours,
    owned: true,
    managed: earlier.managed ?? ours.managed,
    accessKeyIds: [...new Set([...(earlier.accessKeyIds ?? []), ...(ours.accessKeyIds ?? [])])],
    revokedAccessKeyIds: [...(earlier.revokedAccessKeyIds ?? []), ...(ours.revokedAccessKeyIds ?? [])],
  }),

  async observe({ keys, policies = [] }, { accessKeyIds = [] }, context) {
    const identities = identitiesOf(context.backend, 'users');
    const others = accessKeyIds.filter((old) => old !== keys?.accessKey);
    const former = await readFormerUsers(keys ? await withoutHeirs(others, context) : others, context);
    if (!keys) return { user: undefined, keyWorks: false, unavailable: [], former };

    const user = await identities.readUser(keys.accessKey);
    const keyWorks = user?.enabled === true && (await identities.keyWorks(keys));
    return { user, keyWorks, former, unavailable: await unavailablePolicies(policies, user?.policies ?? [], context) };
  },

  plan: planUser,

  toRemove: ({ spec, status }) =>
    spec.deletionPolicy === 'Delete' ? `user ${status?.accessKeyIds?.join(', ') ?? spec.name}` : undefined,

  planRemoval: async ({ status }, context) =>
    planDeletion(await readFormerUsers(await withoutHeirs(status?.accessKeyIds ?? [], context), context)),

  async survey(survey) {
    return theirs(await survey.backend.identities?.listUsers()).flatMap(([name, { enabled, policies, groups }]) => {
      const entry = { name, policies };
      if (groups) survey.leftOut.push(`user ${name}: its groups ${groups.join(', ')}`);
      if (enabled) return survey.entryWithSecret('User', entry, `accesskey (${name}) and secretkey`);
      survey.leftOut.push(`user ${name}: it is disabled, and declaring it would enable it`);
      return [];
    });
  },
};
