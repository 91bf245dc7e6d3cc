import { verdict, type Verdict } from '../../schemas/status.ts';

type Reason = Parameters<typeof verdict>[1];

export const failed = (reason: Reason, message: string): Verdict => verdict('Failed', reason, message);
export const pending = (reason: Reason, message: string): Verdict => verdict('Pending', reason, message);
