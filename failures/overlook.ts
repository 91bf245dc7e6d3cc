import { asFailure } from './failure.ts';

/** For Tenantry's own records: a server that refuses them for good must not hold up the rest of the work. */
export function unlessRefused(error: unknown): undefined {
  const { severity, reason } = asFailure(error);
  // A gateway's page is no refusal by the server.
  if (severity !== 'permanent' || reason === 'UnexpectedReply') throw error;
  return undefined;
}

/** For a call that the root key need not be allowed to make. */
export function unlessDenied(error: unknown): undefined {
  if (asFailure(error).reason !== 'AccessDenied') throw error;
  return undefined;
}
