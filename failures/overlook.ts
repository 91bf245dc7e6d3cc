// Handlers for `catch`. Each gives undefined for the failures that it names, and throws any other error.
import type { Reason } from '../schemas/reasons/reasons.ts';
import { asFailure, type Failure } from './failure.ts';

type Handler = (error: unknown) => undefined;

export function unless(isExpected: (failure: Failure) => boolean): Handler {
  return (error) => {
    if (!isExpected(asFailure(error))) throw error;
  };
}

export const unlessCode = (code: string): Handler => unless(({ details }) => details.code === code);

export const unlessReason = (...reasons: Reason[]): Handler => unless(({ reason }) => reasons.includes(reason));

/**
 * For Tenantry's own records: a server that refuses them for good must not hold up the rest of the work. A gateway's page
 * is no refusal by the server.
 */
export const unlessRefused = unless(({ severity, reason }) => severity === 'permanent' && reason !== 'UnexpectedReply');

/** For a call that the root key need not be allowed to make. */
export const unlessDenied = unlessReason('AccessDenied');
