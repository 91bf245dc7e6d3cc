import type { ErrorRule } from '../../failures/server-errors.ts';
import { S3_ERRORS } from '../s3/errors.ts';

export const GARAGE_ERRORS: ErrorRule[] = [
  { codes: ['AccessDenied'], message: /invalid bearer token/i, means: ['permanent', 'InvalidCredentials'] },
  { codes: ['InvalidRequest'], message: /date is too old/i, means: ['transient', 'ClockSkew'] },
  ...S3_ERRORS,
];
