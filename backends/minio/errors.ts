import type { ErrorRule } from '../../failures/server-errors.ts';
import { ADMIN_API_ERRORS, DESTINATION, NO_USERS_WITH_LDAP } from '../admin-api/errors.ts';

const CONNECTION = ['XMinioAdminReplicationRemoteConnectionError', 'RemoteDestinationNotFoundError'];

export const NO_NOT_ACTION = 'this MinIO cannot keep a statement with NotAction: list the actions under Action';

const ofProvider = (message: RegExp, means: ErrorRule['means'], advice: string): ErrorRule => ({
  codes: ['XMinioAdminConfigBadJSON'],
  operation: /identity provider$/,
  message,
  means,
  advice,
});

/** With each change MinIO fetches the documents of all its providers, and passes on the first error as text. */
const SIGN_IN_ERRORS: ErrorRule[] = [
  ofProvider(
    /x509:|tls: failed to verify/,
    ['transient', 'ProviderUntrusted'],
    "the server does not trust the provider's certificate: put its CA in the server's certs/CAs folder and restart it, and check the certificate's names and dates",
  ),
  ofProvider(
    /dial tcp|timeout|deadline exceeded|connection re|EOF$|status\(5/i,
    ['transient', 'ProviderUnreachable'],
    'the server gets no answer from the provider: start it, or correct the issuer',
  ),
  ofProvider(
    /status\(|invalid character|cannot unmarshal|no JWKS URI|HTTP response to HTTPS|TLS handshake/,
    ['permanent', 'WrongIssuer'],
    'no OpenID provider answers at the issuer: copy it from the provider',
  ),
  ofProvider(
    /Only one OpenID provider/,
    ['permanent', 'Unsupported'],
    'MinIO takes only one provider with a claim: use policies for this one, or remove the other',
  ),
  ofProvider(
    /present with multiple/,
    ['permanent', 'Unsupported'],
    'MinIO takes a clientId only once: give this provider a client of its own',
  ),
  {
    codes: ['XMinioLDAPNotEnabled', 'XMinioIAMActionNotAllowed'],
    operation: /LDAP policies$/,
    means: ['permanent', 'Unsupported'],
    advice: 'the server has no LDAP directory: give it one, or remove ldap',
  },
  {
    codes: ['XMinioAdminNoSuchUser', 'XMinioAdminNoSuchGroup'],
    operation: /LDAP policies$/,
    means: ['permanent', 'NotInDirectory'],
    advice:
      'the directory has no such entry under the base that the server searches: correct ldap, and its upper and lower case',
  },
];

export const MINIO_ERRORS: ErrorRule[] = [
  ...SIGN_IN_ERRORS,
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
