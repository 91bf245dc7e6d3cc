import type { ErrorRule } from '../../failures/server-errors.ts';
import { S3_ERRORS } from '../s3/errors.ts';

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
  ...S3_ERRORS,
];
