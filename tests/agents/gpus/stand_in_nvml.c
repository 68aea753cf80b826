/* Two GPUs, the second of which knows little. It hangs or crashes while $TROUBLE names a file
   that starts with "h" or "c". */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3 };
typedef struct { unsigned long long total, free, used; } Memory;

static int report(long device, unsigned *out, unsigned value) {
    *out = value;
    return device == 1 ? SUCCESS : NOT_SUPPORTED;
}

int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    FILE *file = fopen(getenv("TROUBLE"), "r");
    int trouble = file ? fgetc(file) : 0;
    if (file) fclose(file);
    if (trouble == 'c') raise(SIGKILL);
    while (trouble == 'h') pause();
    *count = 2;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *device) {
    *device = index + 1;
    return SUCCESS;
}

int nvmlDeviceGetName(long device, char *name, unsigned size) {
    strcpy(name, device == 1 ? "NVIDIA A100-SXM4-80GB" : "Tesla T4");
    return SUCCESS;
}

int nvmlDeviceGetUUID(long device, char *uuid, unsigned size) {
    snprintf(uuid, size, "GPU-%ld", device);
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(long device, Memory *memory) {
    *memory = (Memory){80ULL << 30, 79ULL << 30, 1ULL << 30};
    return device == 1 ? SUCCESS : NOT_SUPPORTED;
}

int nvmlDeviceGetUtilizationRates(long device, unsigned *rates) { return report(device, rates, 0); }
int nvmlDeviceGetTemperature(long device, int sensor, unsigned *c) { return report(device, c, 61); }
int nvmlDeviceGetPowerUsage(long device, unsigned *mw) { return report(device, mw, 250500); }
int nvmlDeviceGetEnforcedPowerLimit(long device, unsigned *mw) { return report(device, mw, 400000); }
