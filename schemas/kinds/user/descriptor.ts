import { named } from '../../inputs.ts';
import { secretNameOf, UserEntry, UserSpec, UserStatus } from './user.ts';
import { entriesOf, type Descriptor } from '../descriptor.ts';

export const user = {
  plural: 'users',
  bulkRead: 'identities',
  spec: UserSpec,
  status: UserStatus,
  columns: { 'Access key': '.status.accessKeyIds[0]' },
  list: 'users' as const,
  removalCloses: ({ deletionPolicy }) => deletionPolicy !== 'Orphan',
  entries: entriesOf('Users.', UserEntry),
  isNamedBySecret: true,
  recorded: ({ accessKey, credsSecret, ldap, policies, disabled }) => ({
    accessKey,
    credsSecret,
    ldap,
    policies,
    disabled,
  }),
  inputs: (spec) => ((spec.accessKey ?? spec.ldap) ? [] : named('Secret', secretNameOf(spec))),
  refersTo: { Policy: { names: ({ policies = [] }) => policies } },
} satisfies Descriptor<UserSpec>;
