/* Slang's command line, over the library that its Python package ships. It prints the code. */
#include <stdio.h>
#include <string.h>

struct blob {
    const struct {
        void *of_iunknown[3];
        const void *(*start)(struct blob *);
        size_t (*size)(struct blob *);
    } *methods;
};

void *spCreateSession(const char *);
void *spCreateCompileRequest(void *session);
int spProcessCommandLineArguments(void *request, char **arguments, int count);
int spCompile(void *request);
const char *spGetDiagnosticOutput(void *request);
int spGetTargetCodeBlob(void *request, int target, struct blob **code);
int spGetEntryPointCodeBlob(void *request, int entry_point, int target, struct blob **code);

int main(int count, char **arguments) {
    void *request = spCreateCompileRequest(spCreateSession(0));
    struct blob *code = 0;
    if (spProcessCommandLineArguments(request, arguments + 1, count - 1) < 0 || spCompile(request) < 0) {
        fputs(spGetDiagnosticOutput(request), stderr);
        return 1;
    }
    /* SPIR-V is made for the whole program, and text for each entry point. */
    int is_spirv = 0;
    while (--count) is_spirv |= !strcmp(arguments[count], "spirv");
    if ((is_spirv ? spGetTargetCodeBlob(request, 0, &code) : spGetEntryPointCodeBlob(request, 0, 0, &code)) < 0) return 1;
    return fwrite(code->methods->start(code), code->methods->size(code), 1, stdout) != 1;
}
