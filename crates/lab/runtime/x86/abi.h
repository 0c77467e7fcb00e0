#ifdef COALMINE_WINDOWS
#define UNIT_ABI __attribute__((ms_abi))
extern __attribute__((visibility("hidden"))) uint64_t __security_cookie;
#else
#define UNIT_ABI
#endif
