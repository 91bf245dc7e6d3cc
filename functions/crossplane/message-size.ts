import protobuf, { type Reader } from 'protobufjs';
import { HARMLESS_BYTES, TOO_MANY_VALUES } from '../../schemas/validation/json-size.ts';
import { LIMITS } from '../../schemas/validation/limits.ts';
import { FUNCTION_FILE, METHOD, STANDARD_FILES, type Field } from './protocol.ts';

const SIZED = 2;
/** A level of an object is three messages. They are read by recursion, which gives out not far beyond this. */
const DEEPEST = 3000;

/** By message, its fields in the order of their numbers. */
const FIELDS = new Map(
  [FUNCTION_FILE, ...STANDARD_FILES].flatMap(({ messages }) =>
    Object.entries(messages).map(([name, fields]) => [name, Object.values(fields)] as const),
  ),
);

interface Contents {
  /** Undefined for text and bytes. */
  fields: Field[] | undefined;
  isPacked: boolean;
}

function contentsOf({ type, shape }: Field): Contents {
  if (shape === 'map') return { fields: [{ type: 'string' }, { type }], isPacked: false };
  return { fields: FIELDS.get(type.slice(type.lastIndexOf('.') + 1)), isPacked: shape === 'list' && !FIELDS.has(type) };
}

class Excess extends Error {}

/** Walks a message without building anything of it. */
class Census {
  #values = 0;
  readonly #reader: Reader;
  readonly #contents = new Map<Field, Contents>();

  constructor(bytes: Buffer) {
    this.#reader = protobuf.Reader.create(bytes);
  }

  walk(fields: Field[], end: number, depth: number): void {
    if (depth > DEEPEST) throw new Excess(`the request nests deeper than the limit of ${DEEPEST / 3} levels`);
    const reader = this.#reader;
    while (reader.pos < end) {
      const tag = reader.uint32();
      const field = fields[(tag >>> 3) - 1];
      // A field that is not a list can be sent again and again too, which costs time but no memory.
      this.#count(field?.shape === 'list' || field?.shape === 'map' ? 1 : 1 / 8);
      if (!field || (tag & 7) !== SIZED) reader.skipType(tag & 7);
      else this.#walkInto(field, reader.uint32(), depth);
    }
  }

  #walkInto(field: Field, length: number, depth: number): void {
    const contents = this.#contents.get(field) ?? contentsOf(field);
    this.#contents.set(field, contents);
    if (contents.fields) return this.walk(contents.fields, this.#reader.pos + length, depth + 1);
    if (contents.isPacked) this.#count(length);
    this.#reader.skip(length);
  }

  #count(values: number): void {
    if ((this.#values += values) > LIMITS.values) throw new Excess(`the request ${TOO_MANY_VALUES}`);
  }
}

/** Which limit a request passes, if it would not fit in memory once it is decoded. */
export function excessInRequest(bytes: Buffer): string | undefined {
  try {
    if (bytes.length > HARMLESS_BYTES) new Census(bytes).walk(FIELDS.get(METHOD.request) ?? [], bytes.length, 0);
    return undefined;
  } catch (error) {
    if (error instanceof Excess) return error.message;
    throw error;
  }
}
