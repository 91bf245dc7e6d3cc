import type { ErrorRule } from '../../failures/server-errors.ts';
import { KEEP_HOST, S3_ERRORS } from '../s3/errors.ts';

export const GARAGE_ERRORS: ErrorRule[] = [
  { codes: ['AccessDenied'], message: /invalid bearer token/i, means: ['permanent', 'InvalidCredentials'] },
  {
    // The key came from Garage's own admin API, so it is not wrong.
    codes: ['AccessDenied'],
    message: /invalid signature/i,
    means: ['permanent', 'AccessDenied'],
    advice: `a proxy before the S3 endpoint changes signed requests: have it ${KEEP_HOST}`,
  },
  {
    codes: ['AuthorizationHeaderMalformed'],
    means: ['permanent', 'Rejected'],
    advice: "set the store's region to Garage's s3_region",
  },
  { codes: ['InvalidRequest'], message: /date is too old/i, means: ['transient', 'ClockSkew'] },
  {
    codes: ['InvalidRequest'],
    operation: /^ImportKey$/,
    message: /(Key identifiers|Secret keys) should/,
    means: ['permanent', 'InvalidSecret'],
    advice: 'Garage does not take this key: bring one that keeps its rule, or have one generated',
  },
  {
    codes: ['InvalidRequest'],
    operation: /^ImportKey$/,
    means: ['permanent', 'InvalidSecret'],
    advice:
      'this Garage takes only keys of its own form, "GK" and 24 hex digits with a secret of 64: bring one, or have one generated',
  },
  {
    codes: ['KeyAlreadyExists'],
    means: ['permanent', 'AlreadyExists'],
    advice: 'Garage never takes the id of a deleted key again: bring another access key',
  },
  {
    codes: ['InvalidRequest'],
    message: /already exists and points to (a )?different bucket/,
    means: ['permanent', 'NameConflict'],
    advice: 'another bucket has that name: choose another, or take it off that bucket',
  },
  ...S3_ERRORS,
];
