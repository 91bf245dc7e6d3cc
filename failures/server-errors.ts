import type { Reason } from '../schemas/reasons/reasons.ts';
import type { Severity } from './failure.ts';

/** An error in a server's own format. A proxy's page is never one. */
export interface ServerError {
  code: string;
  message: string;
}

/** What some of a server's errors mean. In a table, the first rule that matches decides. */
export interface ErrorRule {
  codes: string[];
  /** For a code with several causes. */
  message?: RegExp;
  operation?: RegExp;
  means: [Severity, Reason];
  /** The cause and the way out, where the reason's own are too general. */
  advice?: string;
  /** In place of `advice`, when the reply came through a proxy. */
  adviceBehindProxy?: string;
  /**
   * The code that the server gives elsewhere for the same thing. Where a call expects absence, the error counts as that
   * code.
   */
  sameAs?: string;
  /** The server says this, too, while it is still finishing an earlier change. */
  mayBeBusy?: boolean;
}

export function ruleFor(rules: readonly ErrorRule[], operation: string, error: ServerError): ErrorRule | undefined {
  return rules.find(
    (rule) =>
      rule.codes.includes(error.code) &&
      (rule.message?.test(error.message) ?? true) &&
      (rule.operation?.test(operation) ?? true),
  );
}
