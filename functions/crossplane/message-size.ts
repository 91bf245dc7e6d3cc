import protobuf, { type FieldBase, type Type } from 'protobufjs';
import { HARMLESS_BYTES, TOO_MANY_VALUES } from '../../schemas/validation/json-size.ts';
import { LIMITS } from '../../schemas/validation/limits.ts';

const SIZED = 2;
/** Each level of an object is three messages. The decoder recurses, and runs out of stack not far beyond this. */
const DEEPEST = 3000;

type Field = Partial<Pick<FieldBase, 'map' | 'repeated' | 'resolvedType'>>;
/** By number. */
type Fields = Record<number, Field | undefined>;

class Excess extends Error {}

/** Walks a message without building anything of it, and throws at a limit. */
function checkSize(bytes: Buffer, request: Type): void {
  const reader = protobuf.Reader.create(bytes);
  let values = 0;
  const count = (more: number): void => {
    if ((values += more) > LIMITS.values) throw new Excess(`the request ${TOO_MANY_VALUES}`);
  };
  const walk = (fields: Fields, end: number, depth: number): void => {
    if (depth > DEEPEST) throw new Excess(`the request nests deeper than the limit of ${DEEPEST / 3} levels`);
    while (reader.pos < end) {
      const tag = reader.uint32();
      const field = fields[tag >>> 3];
      // A field that is not a list can be sent again and again too, which costs time but no memory.
      count(field?.repeated || field?.map ? 1 : 1 / 8);
      if (!field || (tag & 7) !== SIZED) reader.skipType(tag & 7);
      else walkInto(field, reader.uint32(), depth + 1);
    }
  };
  const walkInto = ({ map, repeated, resolvedType }: Field, length: number, depth: number): void => {
    // On the wire a map's entry is a message, whose field 2 is the value.
    if (map) return walk({ 2: { resolvedType } }, reader.pos + length, depth);
    if (resolvedType instanceof protobuf.Type) return walk(resolvedType.fieldsById, reader.pos + length, depth);
    // In a packed list each byte may be a value.
    if (repeated) count(length);
    reader.skip(length);
  };
  walk(request.fieldsById, bytes.length, 0);
}

/** Which limit a request passes, if it would not fit in memory once it is decoded. */
export function excessInRequest(bytes: Buffer, request: Type): string | undefined {
  try {
    if (bytes.length > HARMLESS_BYTES) checkSize(bytes, request);
    return undefined;
  } catch (error) {
    if (error instanceof Excess) return error.message;
    throw error;
  }
}
