import type { ErrorRule } from '../../failures/server-errors.ts';
import { S3_ERRORS } from '../s3/errors.ts';

export const NO_USERS_WITH_LDAP =
  'a server with LDAP makes no users or groups of its own: name an entry of the directory in ldap, and for a key, declare an AccessKey whose user is a login name there';

/** MinIO's codes, most of which RustFS has taken on since 1.0. */
export const ADMIN_API_ERRORS: ErrorRule[] = [
  { codes: ['XMinioAdminTierAlreadyExists', 'XMinioAdminTierNotFound'], means: ['stale', 'Progressing'] },
  { codes: ['XMinioAdminNoSuchUser'], means: ['transient', 'Progressing'] },
  { codes: ['XMinioServerNotInitialized'], means: ['transient', 'ServerUnavailable'] },
  { codes: ['XMinioBackendDown'], means: ['transient', 'RemoteUnreachable'] },
  { codes: ['XMinioAdminNoSuchPolicy'], means: ['transient', 'WaitingForPolicy'] },
  { codes: ['XMinioAdminTierBackendInUse'], means: ['permanent', 'RemoteNotEmpty'] },
  { codes: ['XMinioAdminTierBackendNotEmpty', 'XMinioIAMPolicyInUse'], means: ['permanent', 'InUse'] },
  {
    codes: [
      'XMinioAdminTierMissingCredentials',
      'XMinioAdminTierInsufficientPermissions',
      'XMinioAdminTierInvalidCredentials',
      'XMinioAdminTierBucketNotFound',
    ],
    means: ['permanent', 'RemoteRejected'],
  },
  { codes: ['NotImplemented'], message: /\bKMS\b/, means: ['permanent', 'NoKms'] },
  {
    codes: ['InvalidBucketState'],
    message: /cluster replication|site replication/i,
    means: ['permanent', 'Unsupported'],
    advice: 'site replication keeps every version of every bucket: set versioning: true, with no exclusions',
  },
  ...S3_ERRORS,
];

/** What RustFS and MinIO both say of a replication target, each under codes of its own. */
export const DESTINATION = {
  notVersioned: {
    means: ['transient', 'DestinationNotReady'],
    advice: 'the destination bucket has no versioning: turn it on there',
  },
  missing: {
    means: ['transient', 'DestinationNotReady'],
    advice: 'the destination has no such bucket: create it, with versioning',
  },
  refusesKey: {
    means: ['permanent', 'RemoteRejected'],
    advice:
      'the destination refuses the key, so any earlier one stays in use: correct the Secret, or give the key more rights',
  },
  unreachable: { means: ['transient', 'RemoteUnreachable'], advice: 'the server cannot reach the destination' },
} satisfies Record<string, Pick<ErrorRule, 'means' | 'advice'>>;
