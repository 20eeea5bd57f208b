export const LIMITS = { fileMb: 50, unpackedMb: 300, textChars: 20_000_000, memoryMb: 1024, seconds: 60 };

export const SPLIT_IT = 'Save the part that matters as a file of its own.';
export const LOCKED = 'is protected by a password. Save a copy without it.';
