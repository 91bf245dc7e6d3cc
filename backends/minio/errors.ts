import type { ErrorRule } from '../../failures/server-errors.ts';
import { ADMIN_API_ERRORS, DESTINATION, NO_USERS_WITH_LDAP } from '../admin-api/errors.ts';

const CONNECTION = ['XMinioAdminReplicationRemoteConnectionError', 'RemoteDestinationNotFoundError'];

export const NO_NOT_ACTION = 'this MinIO cannot keep a statement with NotAction: list the actions under Action';

export const MINIO_ERRORS: ErrorRule[] = [
  {
    codes: ['InternalError'],
    operation: /^list policies$/,
    message: /empty actions not allowed/,
    means: ['permanent', 'Rejected'],
    advice: 'the server has a policy with NotAction, which it cannot read: remove that with mc admin policy remove',
  },
  {
    codes: ['InternalError'],
    message: /empty actions not allowed/,
    means: ['permanent', 'Unsupported'],
    advice: NO_NOT_ACTION,
  },
  {
    codes: ['AccessDenied'],
    operation: /^attach policies to a disabled user$/,
    means: ['permanent', 'AccessDenied'],
    advice: "MinIO changes a disabled user's policies only by an import: allow the root key admin:ImportIAM",
  },
  { codes: ['RemoteTargetNotVersionedError'], ...DESTINATION.notVersioned },
  { codes: ['XMinioAdminRemoteTargetNotFoundError'], operation: /^set/, ...DESTINATION.missing },
  { codes: CONNECTION, message: /access denied|signature|key id .* does not exist/i, ...DESTINATION.refusesKey },
  { codes: CONNECTION, ...DESTINATION.unreachable },
  {
    codes: ['ReplicationDestinationMissingLockError'],
    means: ['transient', 'DestinationNotReady'],
    advice: 'a bucket with object lock replicates only to another: make the destination with object lock',
  },
  {
    codes: ['XMinioAdminConfigBadJSON'],
    operation: /^write event target/,
    message: /^error \(.+:.+\): /,
    means: ['transient', 'TargetDown'],
    advice: 'MinIO saves a target only while it can connect to it: start the target, or correct its address or Secret',
  },
  { codes: ['InvalidArgument'], message: /destination ARN does not exist/, means: ['transient', 'WaitingForTarget'] },
  {
    codes: ['XMinioIAMActionNotAllowed'],
    operation: /^(write user|set user status|change group members|set group status)$/,
    means: ['permanent', 'Unsupported'],
    advice: NO_USERS_WITH_LDAP,
  },
  {
    codes: ['InternalError', 'XMinioAdminNoSuchUser', 'XMinioLDAPExpectedLoginName'],
    operation: /^add service account$/,
    message: /find user DN|No policy set for user/,
    means: ['permanent', 'Rejected'],
    advice: 'set user to the LDAP login name, not the DN, of someone who has a policy',
  },
  {
    codes: ['XMinioAdminRemoteTargetDenyAdd', 'XMinioReplicationDenyEdit'],
    means: ['permanent', 'Unsupported'],
    advice: 'the server has site replication, and so takes no replication for one bucket: remove it',
  },
  ...ADMIN_API_ERRORS,
];
