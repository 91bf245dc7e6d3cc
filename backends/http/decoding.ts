import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import { permanent } from '../../failures/failure.ts';
import type { ServerError } from '../../failures/server-errors.ts';
import { XmlError, XmlReader } from '../../s3-documents/xml-reader.ts';
import { textOf } from '../../s3-documents/xml.ts';
import { excessInJson } from '../../schemas/validation/json-size.ts';
import { isObject, parseJson, type JsonObject } from '../../schemas/values/json.ts';

/** About a millisecond of parsing. */
export const SLICE_BYTES = 32 * 1024;

/** Undefined for what is not JSON. */
export function decodeJson(operation: string, body: Buffer): unknown {
  const excess = excessInJson(body);
  if (excess) throw permanent('LimitExceeded', `${operation}: the reply ${excess}`);
  return parseJson(body);
}

/** Undefined unless it is XML with one of these roots. Other stores' work goes on between its slices. */
export async function decodeXml(
  body: Buffer,
  roots: string[],
  sliceBytes: number = SLICE_BYTES,
): Promise<JsonObject | undefined> {
  const [reader, decoder] = [new XmlReader(roots), new StringDecoder()];
  try {
    for (let start = 0; start < body.length; start += sliceBytes) {
      if (start > 0) await sleep(1);
      const text = decoder.write(body.subarray(start, start + sliceBytes));
      reader.write(start === 0 ? text.trimStart() : text);
    }
    return reader.end();
  } catch (error) {
    if (error instanceof XmlError) return undefined;
    throw error;
  }
}

export async function serverErrorIn(body: Buffer): Promise<ServerError | undefined> {
  const xml = await decodeXml(body, ['Error', 'ErrorResponse']);
  // STS wraps what S3 sends bare.
  const fields = xml ? (isObject(xml.Error) ? xml.Error : xml) : parseJson(body);
  if (!isObject(fields)) return undefined;
  const code = textOf(fields, 'Code') || textOf(fields, 'code');
  return code ? { code, message: textOf(fields, 'Message') || textOf(fields, 'message') } : undefined;
}
