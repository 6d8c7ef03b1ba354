/* The offsets of struct call in oracle.c. */
	.set FUNCTION, 0; .set ARGUMENTS, 8; .set HAS_AVX, 32; .set IS_SITE, 40; .set RESULT, 48
	.set ARGUMENTS_AFTER, 56; .set SAVED_DAMAGE, 80; .set RED_ZONE_DAMAGE, 88; .set UPPER_HALVES, 96
	.set CANARY, 0x5ca1ab1e
