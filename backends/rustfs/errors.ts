import type { ErrorRule } from '../../failures/server-errors.ts';
import { ADMIN_API_ERRORS, DESTINATION } from '../admin-api/errors.ts';

const TIER_FAILED = ['TierAddFailed', 'TierEditFailed', 'TierRemoveFailed', 'TierVerificationFailed'];
const TIER_FAILED_OR_INVALID = [...TIER_FAILED, 'InvalidArgument'];
/** The first two up to 1.0.0-rc.3. Only the operation says what is in use. */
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
    message: /being replaced|mutation/i,
    means: ['stale', 'Progressing'],
    mayBeBusy: true,
  },
  { codes: TIER_FAILED, message: /\block\b/i, means: ['transient', 'TiersBusy'] },
  { codes: TIER_FAILED, message: /probe outcome is uncertain/, means: ['transient', 'RemoteUnusable'] },
  {
    codes: TIER_FAILED_OR_INVALID,
    message: /endpoint is not allowed/,
    means: ['permanent', 'RemoteNotAllowed'],
    advice: 'RustFS takes no loopback or private address for this type of tier: give the remote a DNS name',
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
    advice:
      "the server cannot use the tier as it is written: check its endpoint, region and storageClass, and the Secret's form",
  },
  { codes: TIER_FAILED, message: /unsupported/i, means: ['permanent', 'Rejected'] },
  { codes: ['InvalidArgument'], message: /^invalid tier/, means: ['transient', 'WaitingForTier'] },
  { codes: ['TierNameAlreadyExist', 'TierNotFound'], means: ['stale', 'Progressing'] },
  { codes: ['TierConnectError'], means: ['transient', 'RemoteUnreachable'] },
  { codes: ['TierMissingCredentials', 'XRustFSAdminTierInvalidCredentials'], means: ['permanent', 'RemoteRejected'] },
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
    message: /notify module is disabled/,
    means: ['permanent', 'Unsupported'],
    advice: "the server's notify module is off: set RUSTFS_NOTIFY_ENABLE=true on every server",
  },
  {
    codes: INVALID,
    operation: /^write event target/,
    message: /is not allowed/,
    means: ['permanent', 'RemoteNotAllowed'],
    advice:
      'RustFS calls a private address only if its origin is in RUSTFS_OUTBOUND_ALLOW_ORIGINS: add it on every server',
  },
];

export const RUSTFS_ERRORS: ErrorRule[] = [
  ...TARGET_ERRORS,
  ...TIER_ERRORS,
  {
    codes: ['InternalError', 'InvalidRequest'],
    message: /KMS (service not initialized|is not configured)/,
    means: ['permanent', 'NoKms'],
  },
  { codes: ['InternalError'], message: /^policy in use/, means: ['permanent', 'InUse'] },
  { codes: ['InternalError'], message: /^policy does not exist/, means: ['transient', 'WaitingForPolicy'] },
  ...ADMIN_API_ERRORS,
];
