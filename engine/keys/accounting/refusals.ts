import { asFailure } from '../../../failures/failure.ts';

/** A root key that may not keep records still gets all else done. */
export function unlessRefused(error: unknown): undefined {
  const { severity, reason } = asFailure(error);
  // A gateway's page is no refusal by the server.
  if (severity !== 'permanent' || reason === 'UnexpectedReply') throw error;
  return undefined;
}
