import type { ErrorRule } from '../../failures/server-errors.ts';
import { S3_ERRORS } from '../s3/errors.ts';

export const GARAGE_ERRORS: ErrorRule[] = [
  { codes: ['AccessDenied'], message: /invalid bearer token/i, means: ['permanent', 'InvalidCredentials'] },
  { codes: ['InvalidRequest'], message: /date is too old/i, means: ['transient', 'ClockSkew'] },
  {
    codes: ['InvalidRequest'],
    operation: /^ImportKey$/,
    means: ['permanent', 'InvalidSecret'],
    advice:
      'Garage takes only keys of its own form, "GK" and 24 hex digits with a secret of 64: bring one, or have one generated',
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
