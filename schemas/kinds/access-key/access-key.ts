import type { Static, TObject } from '@sinclair/typebox';
import {
  constrained,
  described,
  list,
  object,
  optional,
  text,
  type Check,
  type Problem,
  type Rule,
  flag,
} from '../../validation/builders.ts';
import { bucketName } from '../bucket/bucket.ts';
import { disabled, dnsLabel, dnsName, itemFields, notReserved, sharedStoreRef, PolicySource } from '../../fields.ts';
import { named } from '../../inputs.ts';
import { keyPairReference } from '../../keys/key-pair.ts';
import {
  Access,
  generatedSecretFields,
  KeyStatus,
  Rotation,
  existingAccessKey,
  protectionFields,
  keepsOnlyIfWriting,
} from '../../keys/keys.ts';
import type { Resource } from '../../resource.ts';
import { checkTemplate } from '../../keys/secret-template.ts';
import { DEFAULT_TOKEN_EXCHANGE, TokenExchange } from '../../keys/sts.ts';
import { entriesOf, type Descriptor, ANY } from '../descriptor.ts';
import { blankedTemplate } from '../../validation/substitution.ts';

const prefix = constrained(
  text('Only objects whose keys start with this. Not on Garage.', { minLength: 1, maxLength: 512 }),
  {
    message: 'a policy would read "*", "?" and "${" as patterns: write the start of the keys alone, such as public/',
    holds: (value) => !/[*?\p{Cc}]|\$\{/u.test(value),
  },
);

const Grant = constrained(
  object('Access to buckets. Set one of bucketRef, bucket and allBuckets.', {
    bucketRef: optional(
      object('A Bucket on the same store.', {
        name: dnsName('Its name.'),
        namespace: optional(dnsLabel('Its namespace, if not this one. Its sharedWith must allow it.')),
      }),
    ),
    bucket: optional(described("A bucket by its name on the server. For the store's own namespace.", bucketName)),
    allBuckets: optional(flag("Every bucket but Tenantry's own, later ones too. For the store's own namespace.")),
    access: Access,
    ...protectionFields,
    prefix: optional(prefix),
    as: optional(dnsName("What the Secret's BUCKET_NAME_ key calls it. Default: its name above.")),
  }),
  {
    message: 'set exactly one of bucketRef, bucket and allBuckets: true',
    cel: '(has(self.bucketRef) ? 1 : 0) + (has(self.bucket) ? 1 : 0) + (has(self.allBuckets) && self.allBuckets ? 1 : 0) == 1',
    holds: ({ bucketRef, bucket, allBuckets }) => [bucketRef, bucket, allBuckets].filter(Boolean).length === 1,
  },
  {
    field: 'lockObjects',
    message: 'locking is a write: set access to Write or ReadWrite, or remove it',
    holds: ({ access, lockObjects }) => !lockObjects || access !== 'Read',
  },
  keepsOnlyIfWriting,
  (grant) =>
    (['prefix', 'as', 'keepVersions', 'lockObjects'] as const)
      .filter((field) => grant.allBuckets && grant[field])
      .map((field) => ({ path: [field], message: 'is about one bucket: move it to a grant that names that bucket' })),
);
export type Grant = Static<typeof Grant>;

const name = constrained(
  dnsName("What plans call it, and the Secret's default name. Default: the resource's name."),
  notReserved,
);

const fields = {
  grants: optional(
    list("Exactly what the key may do. A service account without grants has its user's rights.", Grant, 64),
  ),
  secret: optional(
    object('The Secret to write a generated key to.', {
      ...generatedSecretFields,
      name: optional(
        described("Its name, in the same namespace. Default: the AccessKey's.", generatedSecretFields.name),
      ),
    }),
  ),
  rotation: optional(Rotation),
  serviceAccounts: optional(
    list(
      'Kubernetes ServiceAccounts of this namespace, whose pods get short-lived keys. The Secret then holds no key.',
      dnsName('Its name.'),
      64,
    ),
  ),
  tokenExchange: optional(TokenExchange),
  credsSecret: optional(
    keyPairReference("A Secret with a key of your own, in place of secret. For the store's own namespace."),
  ),
  accessKey: optional(
    existingAccessKey(
      "In place of credsSecret: a key that exists, whose secret is left as it is. For the store's own namespace.",
    ),
  ),
  policy: optional(
    described("In place of grants: a service account's own policy. Set one of the two fields.", PolicySource),
  ),
  user: optional(
    constrained(
      text(
        "Make it a service account of this user: a declared user's name, an access key, or an LDAP login name. For the store's own namespace.",
        { pattern: '^\\S+$', maxLength: 128, hint: 'use no spaces' },
      ),
      notReserved,
    ),
  ),
  disabled,
  adopt: itemFields.adopt,
};

const DESCRIPTION = 'A key for apps, with grants on buckets. Deleting it ends its access.';
type Fields = Static<TObject<typeof fields>>;

/** The keys of the Secret that hold the real name of this grant's bucket. */
export function variablesOf({ as, bucketRef, bucket = '', allBuckets }: Grant, grants: Grant[]): string[] {
  if (allBuckets) return [];
  const own = `BUCKET_NAME_${(as ?? bucketRef?.name ?? bucket).toUpperCase().replace(/\W/g, '_')}`;
  return grants.filter((grant) => !grant.allBuckets).length === 1 ? [own, 'BUCKET_NAME'] : [own];
}

function checkVariables({
  grants = [],
  secret,
  credsSecret,
  accessKey,
  serviceAccounts,
  tokenExchange,
}: Fields): Problem[] {
  const targetOf = ({ bucketRef, bucket }: Grant): string => bucket ?? `${bucketRef?.namespace}/${bucketRef?.name}`;
  const variableOf = (grant: Grant): string | undefined => variablesOf(grant, grants)[0];
  const clashes = ((credsSecret ?? accessKey) ? [] : grants).flatMap((grant, index) => {
    const other = grants.findIndex((earlier) => variableOf(earlier) === variableOf(grant));
    const message = `would share ${variableOf(grant)} with grant ${other}: give one of them another name with "as"`;
    return targetOf(grants[other] ?? grant) === targetOf(grant) ? [] : { path: ['grants', index], message };
  });
  const inTemplate = checkTemplate(
    secret?.template,
    grants.flatMap((grant) => variablesOf(grant, grants)),
    serviceAccounts && (tokenExchange ?? DEFAULT_TOKEN_EXCHANGE),
  );
  return [...clashes, ...inTemplate.map(({ path, message }) => ({ path: ['secret', ...path], message }))];
}

const rules: (Rule<Fields> | Check<Fields>)[] = [
  {
    field: 'credsSecret',
    message: 'a key that you bring is neither written nor rotated: remove secret and rotation, or credsSecret',
    cel: '!has(self.credsSecret) || !(has(self.secret) || has(self.rotation))',
    holds: ({ credsSecret, secret, rotation }) => !credsSecret || !(secret ?? rotation),
  },
  {
    field: 'accessKey',
    message: 'names a key whose secret is left as it is: remove credsSecret, secret and rotation, or accessKey',
    cel: '!has(self.accessKey) || !(has(self.credsSecret) || has(self.secret) || has(self.rotation))',
    holds: ({ accessKey, credsSecret, secret, rotation }) => !accessKey || !(credsSecret ?? secret ?? rotation),
  },
  {
    field: 'serviceAccounts',
    message:
      'short-lived keys come from a generated key with grants: remove credsSecret, accessKey and user, or serviceAccounts',
    cel: '!has(self.serviceAccounts) || !(has(self.credsSecret) || has(self.accessKey) || has(self.user))',
    holds: ({ serviceAccounts, credsSecret, accessKey, user }) =>
      !serviceAccounts || !(credsSecret ?? accessKey ?? user),
  },
  {
    field: 'tokenExchange',
    message: 'is for short-lived keys: set serviceAccounts, or remove it',
    cel: '!has(self.tokenExchange) || has(self.serviceAccounts)',
    holds: ({ tokenExchange, serviceAccounts }) => !tokenExchange || serviceAccounts !== undefined,
  },
  {
    field: 'policy',
    message: 'is for a service account, in place of grants: set user, and remove grants',
    cel: '!has(self.policy) || (has(self.user) && !has(self.grants))',
    holds: ({ policy, user, grants }) => !policy || (user !== undefined && !grants),
  },
  {
    field: 'grants',
    message: 'is required, unless the key is a service account: add it, or set user',
    cel: 'has(self.grants) || has(self.user)',
    holds: ({ grants, user }) => grants !== undefined || user !== undefined,
  },
  checkVariables,
];

const AccessKeyEntry = constrained(object(DESCRIPTION, { name, ...fields }), ...rules);
export const AccessKeySpec = constrained(
  object(DESCRIPTION, { name: optional(name), ...fields, storeRef: sharedStoreRef }),
  ...rules,
);
export type AccessKeySpec = Static<typeof AccessKeySpec>;
export type AccessKey = Resource<AccessKeySpec, KeyStatus, 'AccessKey'>;

export function generatedSecretOf({ metadata, spec }: Pick<AccessKey, 'metadata' | 'spec'>): string | undefined {
  return (spec.credsSecret ?? spec.accessKey) ? undefined : (spec.secret?.name ?? spec.name ?? metadata.name);
}

export const accessKey = {
  plural: 'accesskeys',
  noun: 'key',
  bulkRead: 'identities',
  spec: AccessKeySpec,
  status: KeyStatus,
  columns: { 'Access key': '.status.keys[0].accessKeyId', 'Key age': '.status.keys[0].issuedAt' },
  list: 'accessKeys' as const,
  removalCloses: () => true,
  entries: entriesOf('Keys for apps.', AccessKeyEntry),
  recorded: ({ grants, user, accessKey, credsSecret, secret }) => ({
    grants,
    user,
    accessKey,
    credsSecret,
    secret: secret && { name: secret.name },
  }),
  inputs: ({ credsSecret, policy }) => [
    ...named('Secret', credsSecret?.name),
    ...named('ConfigMap', policy?.configMapKeyRef?.name),
  ],
  writesSecret: generatedSecretOf,
  warnings: ({ secret }) => blankedTemplate(secret?.template, ['spec', 'secret', 'template']),
  refersTo: {
    Bucket: {
      names: ({ grants = [] }) =>
        grants.some(({ allBuckets }) => allBuckets) ? ANY : grants.flatMap(({ bucket }) => bucket ?? []),
      resources: ({ grants = [] }) => grants.flatMap(({ bucketRef }) => bucketRef ?? []),
      follows: true,
    },
    User: { names: ({ user }) => (user ? [user] : []), follows: true },
  },
  isForTeams: true,
} satisfies Descriptor<AccessKeySpec>;
