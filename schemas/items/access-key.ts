import type { Static, TObject } from '@sinclair/typebox';
import {
  constrained,
  described,
  exactlyOne,
  list,
  object,
  optional,
  text,
  type Check,
  type Problem,
  type Rule,
} from '../builders.ts';
import { bucketName } from '../bucket.ts';
import { disabled, dnsLabel, dnsName, itemFields, notReserved, sharedStoreRef } from '../fields.ts';
import { named } from '../inputs.ts';
import { keyPairReference } from '../key-pair.ts';
import { Access, generatedSecretFields, KeyStatus, Rotation } from '../keys.ts';
import type { Resource } from '../resource.ts';
import { checkTemplate } from '../secret-template.ts';
import { entriesOf, type Descriptor } from './descriptor.ts';

const prefix = constrained(
  text('Only objects whose keys start with this. Not on Garage.', { minLength: 1, maxLength: 512 }),
  {
    message: 'a policy would read "*", "?" and "${" as patterns: write the start of the keys alone, such as public/',
    holds: (value) => !/[*?\p{Cc}]|\$\{/u.test(value),
  },
);

const Grant = constrained(
  object('Access to one bucket. Set bucketRef or bucket.', {
    bucketRef: optional(
      object('A Bucket on the same store.', {
        name: dnsName('Its name.'),
        namespace: optional(dnsLabel('Its namespace, if not this one. Its sharedWith must allow it.')),
      }),
    ),
    bucket: optional(described("A bucket by its name on the server. For the store's own namespace.", bucketName)),
    access: Access,
    prefix: optional(prefix),
    as: optional(dnsName("What the Secret's BUCKET_NAME_ key calls it. Default: its name above.")),
  }),
  exactlyOne('bucketRef', 'bucket'),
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
  secret: optional(object('The Secret to write a generated key to.', generatedSecretFields)),
  rotation: optional(Rotation),
  credsSecret: optional(
    keyPairReference("A Secret with a key of your own, in place of secret. For the store's own namespace."),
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
export function variablesOf({ as, bucketRef, bucket = '' }: Grant, grants: Grant[]): string[] {
  const own = `BUCKET_NAME_${(as ?? bucketRef?.name ?? bucket).toUpperCase().replace(/\W/g, '_')}`;
  return grants.length === 1 ? [own, 'BUCKET_NAME'] : [own];
}

function checkVariables({ grants = [], secret, credsSecret }: Fields): Problem[] {
  const targetOf = ({ bucketRef, bucket }: Grant): string => bucket ?? `${bucketRef?.namespace}/${bucketRef?.name}`;
  const variableOf = (grant: Grant): string | undefined => variablesOf(grant, grants)[0];
  const clashes = (credsSecret ? [] : grants).flatMap((grant, index) => {
    const other = grants.findIndex((earlier) => variableOf(earlier) === variableOf(grant));
    const message = `would share ${variableOf(grant)} with grant ${other}: give one of them another name with "as"`;
    return targetOf(grants[other] ?? grant) === targetOf(grant) ? [] : { path: ['grants', index], message };
  });
  const inTemplate = checkTemplate(
    secret?.template,
    grants.flatMap((grant) => variablesOf(grant, grants)),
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
export type AccessKey = Resource<AccessKeySpec, KeyStatus>;

export function generatedSecretOf({ metadata, spec }: Pick<AccessKey, 'metadata' | 'spec'>): string | undefined {
  return spec.credsSecret ? undefined : (spec.secret?.name ?? spec.name ?? metadata.name);
}

export const accessKey = {
  plural: 'accesskeys',
  spec: AccessKeySpec,
  status: KeyStatus,
  columns: { 'Access key': '.status.keys[0].accessKeyId' },
  list: 'accessKeys' as const,
  removalCloses: () => true,
  entries: entriesOf('Keys for apps.', AccessKeyEntry),
  inputs: ({ credsSecret }) => named('Secret', credsSecret?.name),
  writesSecret: generatedSecretOf,
  refersTo: {
    Bucket: {
      names: ({ grants = [] }) => grants.flatMap(({ bucket }) => bucket ?? []),
      resources: ({ grants = [] }) => grants.flatMap(({ bucketRef }) => bucketRef ?? []),
      follows: true,
    },
    User: { names: ({ user }) => (user ? [user] : []), follows: true },
  },
  isForTeams: true,
} satisfies Descriptor<AccessKeySpec>;
