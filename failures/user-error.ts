/** A mistake of the caller's. It is printed without a stack, one line for each entry. */
export class UserError extends Error {
  constructor(...lines: string[]) {
    super(lines.join('\n'));
  }
}
