import { stale } from '../failures/failure.ts';

/** Whether a bucket has yet to get the mark. Throws if it has another, as when someone else created it first. */
export function lacksMark(bucket: string, marks: (string | undefined)[], mark: string): boolean {
  if (marks.includes(mark)) return false;
  if (marks.some((other) => other !== undefined)) throw stale(`bucket ${bucket} was marked meanwhile`);
  return true;
}
