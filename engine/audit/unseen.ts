import { asFailure } from '../../failures/failure.ts';

/** A part that the server refuses to tell of is named in `unseen`, and holds up no other. An outage does. */
export async function unlessRefused<T>(
  reading: Promise<T> | undefined,
  what: string,
  unseen: string[],
): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    const { severity, message } = asFailure(error);
    if (severity !== 'permanent') throw error;
    unseen.push(`${what}, which could not be read: ${message}`);
    return undefined;
  }
}
