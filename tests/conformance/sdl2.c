/* Sprites from four textures in no order, through SDL's 2D renderer. */
#include <SDL2/SDL.h>

int main(void) {
    SDL_SetHint(SDL_HINT_RENDER_DRIVER, "opengles2");
    SDL_Init(SDL_INIT_VIDEO);
    SDL_Window *window = SDL_CreateWindow("sprites", 0, 0, 640, 480, SDL_WINDOW_OPENGL);
    SDL_Renderer *renderer = SDL_CreateRenderer(window, -1, SDL_RENDERER_ACCELERATED);
    if (!renderer) return SDL_Log("%s", SDL_GetError()), 1;
    SDL_Texture *textures[4];
    for (int index = 0; index < 4; index++) {
        Uint32 pixels[16 * 16];
        for (int at = 0; at < 16 * 16; at++) pixels[at] = 0xB0000000u | (at + 1) * (index + 3) * 2654435761u >> 8;
        textures[index] = SDL_CreateTexture(renderer, SDL_PIXELFORMAT_ABGR8888, SDL_TEXTUREACCESS_STATIC, 16, 16);
        SDL_UpdateTexture(textures[index], NULL, pixels, 16 * 4);
        SDL_SetTextureBlendMode(textures[index], SDL_BLENDMODE_BLEND);
    }
    for (int frame = 0; frame < 90; frame++) {
        SDL_PumpEvents();
        SDL_RenderClear(renderer);
        for (int sprite = 0; sprite < 300; sprite++) {
            SDL_Rect place = {(sprite * 37 + frame * 2) % 620, sprite * 53 % 460, 20, 20};
            SDL_Texture *texture = textures[sprite * sprite % 7 % 4];
            SDL_SetTextureColorMod(texture, 255, sprite * 31, 255);
            SDL_RenderCopyEx(renderer, texture, NULL, &place, frame + sprite, NULL, SDL_FLIP_NONE);
        }
        SDL_RenderPresent(renderer);
    }
    SDL_Quit();
}
