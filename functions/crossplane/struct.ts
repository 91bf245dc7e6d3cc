// google.protobuf.Struct straight to and from JSON values. As ordinary messages, each level of an object would
// cost several objects, and count several times against protobufjs's limit on nesting.
import protobuf, { type Reader, type Writer } from 'protobufjs';

const [VARINT, FIXED_64, SIZED] = [0, 1, 2];
const tag = (field: number, wireType: number): number => (field << 3) | wireType;

const ITEM = tag(1, SIZED);
const ENTRY = { key: tag(1, SIZED), value: tag(2, SIZED) };
const VALUE = {
  null: tag(1, VARINT),
  number: tag(2, FIXED_64),
  string: tag(3, SIZED),
  boolean: tag(4, VARINT),
  object: tag(5, SIZED),
  list: tag(6, SIZED),
};

/** Buffer replaces half of a surrogate pair. protobufjs may write it as it is, and Go then refuses the message. */
function writeText(text: string, writer: Writer): void {
  if (/\p{Surrogate}/u.test(text)) writer.bytes(Buffer.from(text));
  else writer.string(text);
}

function writeValue(value: unknown, writer: Writer): Writer {
  if (typeof value === 'string') writeText(value, writer.uint32(VALUE.string));
  else if (typeof value === 'number') writer.uint32(VALUE.number).double(value);
  else if (typeof value === 'boolean') writer.uint32(VALUE.boolean).bool(value);
  else if (value === null || value === undefined) writer.uint32(VALUE.null).uint32(0);
  else if (Array.isArray(value)) writeList(value, writer.uint32(VALUE.list).fork()).ldelim();
  else writeStruct(value, writer.uint32(VALUE.object).fork()).ldelim();
  return writer;
}

function writeList(values: unknown[], writer: Writer): Writer {
  for (const value of values) writeValue(value, writer.uint32(ITEM).fork()).ldelim();
  return writer;
}

export function writeStruct(object: object, writer: Writer = protobuf.Writer.create()): Writer {
  for (const [key, value] of Object.entries(object)) {
    if (value === undefined) continue;
    writeText(key, writer.uint32(ITEM).fork().uint32(ENTRY.key));
    writeValue(value, writer.uint32(ENTRY.value).fork()).ldelim();
    writer.ldelim();
  }
  return writer;
}

/** Reads a length, and gives the position at which that many bytes end. */
function endOf(reader: Reader): number {
  const length = reader.uint32();
  return reader.pos + length;
}

const skip = (reader: Reader, found: number): Reader => reader.skipType(found & 7);

function readValue(reader: Reader): unknown {
  let value: unknown = null;
  for (const end = endOf(reader); reader.pos < end;) {
    const found = reader.uint32();
    if (found === VALUE.string) value = reader.string();
    else if (found === VALUE.number) value = reader.double();
    else if (found === VALUE.boolean) value = reader.bool();
    else if (found === VALUE.list) value = readItems(reader, endOf(reader), readValue);
    else if (found === VALUE.object) value = readStruct(reader, reader.uint32());
    else skip(reader, found);
  }
  return value;
}

/** The items of a ListValue, or the entries of a Struct. */
function readItems<T>(reader: Reader, end: number, readItem: (reader: Reader) => T): T[] {
  const items: T[] = [];
  while (reader.pos < end) {
    const found = reader.uint32();
    if (found === ITEM) items.push(readItem(reader));
    else skip(reader, found);
  }
  return items;
}

function readEntry(reader: Reader): [string, unknown] {
  const entry: [string, unknown] = ['', null];
  for (const end = endOf(reader); reader.pos < end;) {
    const found = reader.uint32();
    if (found === ENTRY.key) entry[0] = reader.string();
    else if (found === ENTRY.value) entry[1] = readValue(reader);
    else skip(reader, found);
  }
  return entry;
}

export function readStruct(reader: Reader, length: number): object {
  return Object.fromEntries(readItems(reader, reader.pos + length, readEntry));
}
