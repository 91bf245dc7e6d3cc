import type { ErrorRule } from '../../failures/server-errors.ts';
import { ADMIN_API_ERRORS, DESTINATION } from '../admin-api/errors.ts';

const TIER_FAILED = ['TierAddFailed', 'TierEditFailed', 'TierRemoveFailed', 'TierVerificationFailed'];
const TIER_FAILED_OR_INVALID = [...TIER_FAILED, 'InvalidArgument'];
/** The first two codes are those up to 1.0.0-rc.3. Only the operation says what is in use. */
const IN_USE = ['TierNameBackendInUse!', 'TierNameBackendInUse', 'XMinioAdminTierBackendInUse'];

const TIER_ERRORS: ErrorRule[] = [
  // Up to rc.3 it lists the remote to see whether it is empty, and cannot parse the listing when it is not.
  { codes: ['TierAddFailed'], message: /missing field `prefix`/, means: ['permanent', 'RemoteNotEmpty'] },
  { codes: ['TierRemoveFailed'], message: /missing field `prefix`/, means: ['permanent', 'InUse'] },
  { codes: IN_USE, operation: /^add/, means: ['permanent', 'RemoteNotEmpty'], mayBeBusy: true },
  { codes: IN_USE, operation: /^remove/, means: ['permanent', 'InUse'], mayBeBusy: true },
  { codes: IN_USE, means: ['transient', 'TiersBusy'], mayBeBusy: true },
  {
    codes: TIER_FAILED_OR_INVALID,
    operation: /^verify/,
    message: /being replaced/i,
    means: ['stale', 'Progressing'],
    mayBeBusy: true,
    advice:
      'a change is being taken up. After two within 20 minutes, several servers cannot use the tier until the first is that old',
  },
  {
    codes: TIER_FAILED_OR_INVALID,
    message: /being replaced|mutation/i,
    means: ['stale', 'Progressing'],
    mayBeBusy: true,
  },
  { codes: TIER_FAILED, message: /\block\b/i, means: ['transient', 'TiersBusy'] },
  // From 1.0 it writes a probe object to the remote, reads it back and deletes it, and keeps the remote's error to itself.
  {
    codes: TIER_FAILED,
    message: /probe outcome is uncertain/,
    means: ['transient', 'RemoteUnusable'],
    advice:
      "RustFS could not write, read and delete an object on the remote, and does not say why: check that the bucket exists, the tier's region, that the servers reach the endpoint and trust its certificate, and that the key is right and may do all three",
  },
  {
    codes: ['TierAddFailed', 'TierEditFailed'],
    message: /Tier Perm Err$/,
    means: ['permanent', 'RemoteRejected'],
    advice:
      "the remote takes the key and has the bucket, and refuses an object: check that it has the tier's storageClass, and that the bucket has room",
  },
  {
    codes: TIER_FAILED_OR_INVALID,
    message: /check tier configuration$/,
    means: ['permanent', 'Unsupported'],
    advice:
      'the remote gives an object one version id when it is written and another, or none, when it is read, as Garage does, and RustFS refuses that: use type r2, which from RustFS 1.0.1 ignores version ids',
  },
  {
    codes: TIER_FAILED_OR_INVALID,
    message: /endpoint is not allowed/,
    means: ['permanent', 'RemoteNotAllowed'],
    advice: 'RustFS takes no loopback or private address for a tier: give the remote a DNS name',
  },
  {
    codes: TIER_FAILED,
    message: /connect|timed? ?out|dispatch|dns|unavailable/i,
    means: ['transient', 'RemoteUnreachable'],
  },
  {
    codes: TIER_FAILED,
    message: /perm err|credential|access.?denied|signature|bucket not found/i,
    means: ['permanent', 'RemoteRejected'],
  },
  {
    codes: TIER_FAILED_OR_INVALID,
    message: /Unable to setup remote tier|check tier configuration/i,
    means: ['permanent', 'Rejected'],
    advice: 'RustFS cannot make a client from the tier and its Secret: correct what it names',
  },
  { codes: TIER_FAILED, message: /unsupported/i, means: ['permanent', 'Rejected'] },
  { codes: ['InvalidArgument'], message: /^invalid tier/, means: ['transient', 'WaitingForTier'] },
  { codes: ['TierNameAlreadyExist', 'TierNotFound'], means: ['stale', 'Progressing'] },
  { codes: ['TierConnectError'], means: ['transient', 'RemoteUnreachable'] },
  { codes: ['TierMissingCredentials'], means: ['permanent', 'RemoteRejected'] },
  {
    codes: ['XRustFSAdminTierInvalidCredentials'],
    means: ['permanent', 'RemoteRejected'],
    advice: "the remote refuses the key: correct the tier's Secret, or let the key write under the tier's prefix",
  },
  { codes: ['TierNameNotUppercase'], means: ['permanent', 'Rejected'] },
];

const INVALID = ['InvalidRequest', 'InvalidArgument'];

const TARGET_ERRORS: ErrorRule[] = [
  { codes: INVALID, message: /^Remote target bucket not versioned/, ...DESTINATION.notVersioned },
  { codes: INVALID, message: /^Remote target not found/, operation: /^set/, ...DESTINATION.missing },
  {
    codes: INVALID,
    message: /^Connection error.*(and credentials|denied|forbidden|signature)/i,
    ...DESTINATION.refusesKey,
  },
  { codes: INVALID, message: /^Connection error/, ...DESTINATION.unreachable },
  {
    codes: INVALID,
    message: /audit module is disabled/,
    means: ['permanent', 'Unsupported'],
    advice: "the server's audit module is off: set RUSTFS_AUDIT_ENABLE=true on every server",
  },
  {
    codes: INVALID,
    message: /notify module is disabled/,
    means: ['permanent', 'Unsupported'],
    advice: "the server's notify module is off: set RUSTFS_NOTIFY_ENABLE=true on every server",
  },
  {
    codes: INVALID,
    operation: /^write (event|audit) target/,
    message: /is not allowed/,
    means: ['permanent', 'RemoteNotAllowed'],
    advice:
      'RustFS calls a private address only if its origin is in RUSTFS_OUTBOUND_ALLOW_ORIGINS: add it on every server',
  },
];

const ofProvider = (message: RegExp, means: ErrorRule['means'], advice: string): ErrorRule => ({
  codes: INVALID,
  operation: /identity provider$/,
  message,
  means,
  advice,
});

const PROVIDER_ERRORS: ErrorRule[] = [
  ofProvider(
    /^(config_url|redirect_uri) is not allowed/,
    ['permanent', 'ProviderNotAllowed'],
    'RustFS takes no localhost or private IP address in issuer or redirectUri: use a DNS name',
  ),
  ofProvider(
    /blocked by outbound policy/,
    ['transient', 'ProviderNotAllowed'],
    'RustFS calls a private address only if its origin is in RUSTFS_OUTBOUND_ALLOW_ORIGINS: add it on every server. Pools restart with the issuer in it by themselves, unless allowRestart is false',
  ),
  ofProvider(
    /Request failed|status code 5/,
    ['transient', 'ProviderUnreachable'],
    'the server gets no answer from the provider: start it, or correct the issuer',
  ),
  ofProvider(
    /^validation failed: discovery failed/,
    ['permanent', 'WrongIssuer'],
    'no OpenID provider with that issuer answers there: copy the issuer from the provider',
  ),
  {
    codes: ['InternalError'],
    message: /^OIDC not initialized/,
    means: ['transient', 'ServerUnavailable'],
    advice: 'the server is starting, or could not read RUSTFS_EXTRA_CA_CERT',
  },
];

export const RUSTFS_ERRORS: ErrorRule[] = [
  ...PROVIDER_ERRORS,
  ...TARGET_ERRORS,
  ...TIER_ERRORS,
  {
    codes: ['InternalError', 'InvalidRequest'],
    message: /KMS (service not initialized|is not configured)/,
    means: ['permanent', 'NoKms'],
  },
  {
    codes: ['InternalError'],
    operation: /^start decommission/,
    message: /We encountered an internal error/,
    means: ['transient', 'ServerUnavailable'],
    advice:
      "the other pools may lack room for all that the pool's disks hold: grow them, or read the cause in the log of the pool's first server",
  },
  { codes: ['InternalError'], message: /^policy in use/, means: ['permanent', 'InUse'] },
  { codes: ['InternalError'], message: /^policy does not exist/, means: ['transient', 'WaitingForPolicy'] },
  {
    codes: INVALID,
    message: /^service account not exist/,
    sameAs: 'NoSuchResource',
    means: ['transient', 'Progressing'],
  },
  { codes: INVALID, message: /^(user not found|target user not exist)/, means: ['transient', 'Progressing'] },
  // The user, group or service account of a write went after it was read.
  { codes: ['NoSuchResource'], means: ['transient', 'Progressing'] },
  { codes: INVALID, message: /^iam not init/, means: ['transient', 'ServerUnavailable'] },
  ...ADMIN_API_ERRORS,
];
